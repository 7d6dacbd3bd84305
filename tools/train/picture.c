#include "train/picture.h"

#include "base/memory.h"

#include <math.h>
#include <png.h>
#include <stdlib.h>

/* Entries of the palette on each side of zero, which is the entry of this number. */
enum { SHADES = 127, PALETTE_SIZE = 2 * SHADES + 1 };

unsigned char *picture_of_field(const struct field *field, size_t *size)
{
    static const int ends[2][3] = {{33, 102, 172}, {178, 24, 43}};
    unsigned char palette[PALETTE_SIZE][3];
    for (int i = 0; i < PALETTE_SIZE; i++)
        for (int k = 0; k < 3; k++)
            palette[i][k] = 255 - (255 - ends[i > SHADES][k]) * abs(i - SHADES) / SHADES;

    size_t count = (size_t)field->size * field->size;
    float *values = memory_new(count, sizeof(float));
    unsigned char *pixels = memory_new(count, 1);
    field_image(field, values);
    for (size_t i = 0; i < count; i++)
        pixels[i] = (unsigned char)lroundf(SHADES * (1 + values[i]));

    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = field->size,
                       .height = field->size,
                       .format = PNG_FORMAT_RGB_COLORMAP,
                       .colormap_entries = PALETTE_SIZE};
    *size = PNG_IMAGE_PNG_SIZE_MAX(image);
    unsigned char *bytes = memory_new(*size, 1);
    if (!png_image_write_to_memory(&image, bytes, size, 0, pixels, 0, palette))
        abort(); /* with room for the worst case, only memory can run out */
    free(pixels);
    free(values);
    return bytes;
}
