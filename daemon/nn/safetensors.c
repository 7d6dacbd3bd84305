#include "nn/safetensors.h"

#include "base/error.h"
#include "base/memory.h"

#include <limits.h>
#include <math.h>
#include <string.h>
#include <zlib.h>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tensors are copied as they are stored");

enum {
    LENGTH_SIZE = 8,
    MAX_HEADER_SIZE = 8 << 20, /* densenet121's is 80 kB; the rest is for provenance and scores */
    CHECKSUM_DIGITS = 8,
};

#define METADATA_KEY "__metadata__"
#define BLANK_CHECKSUM "00000000"

static const struct {
    const char *name;
    size_t size;
} elements[] = {
    [ELEMENT_F32] = {"F32", 4},
    [ELEMENT_F16] = {"F16", 2},
    [ELEMENT_BF16] = {"BF16", 2},
    [ELEMENT_I8] = {"I8", 1},
};

/* Where the checksum's digits are in a file, or 0. A quote inside a JSON text has a backslash
 * before it, so no other value can look like this. */
static size_t checksum_offset(const unsigned char *bytes, size_t header_size)
{
    static const char lead[] = "\"" SAFETENSORS_CHECKSUM_KEY "\":\"";
    const unsigned char *found = memmem(bytes + LENGTH_SIZE, header_size, lead, sizeof lead - 1);
    size_t offset = found ? (size_t)(found - bytes) + sizeof lead - 1 : 0;
    return offset + CHECKSUM_DIGITS <= LENGTH_SIZE + header_size ? offset : 0;
}

/* Of every byte but the digits themselves. */
static void checksum(const unsigned char *bytes, size_t size, size_t offset,
                     char digits[CHECKSUM_DIGITS + 1])
{
    size_t rest = offset + CHECKSUM_DIGITS;
    unsigned long crc = crc32_z(crc32_z(0, bytes, offset), bytes + rest, size - rest);
    snprintf(digits, CHECKSUM_DIGITS + 1, "%08lx", crc);
}

/* ---- Reading ---- */

static bool describe(const struct safetensors *file, json_t *entry, struct tensor *tensor,
                     size_t *size, struct bd_error *error)
{
    const char *type = nullptr;
    json_t *shape = nullptr;
    json_int_t start = 0;
    json_int_t end = 0;
    if (json_unpack(entry, "{s:s, s:o, s:[II!]}", "dtype", &type, "shape", &shape, "data_offsets",
                    &start, &end) ||
        !json_is_array(shape) || json_array_size(shape) > TENSOR_MAX_RANK || start < 0 ||
        end < start)
        return bd_fail(error, "its type, shape or place is malformed");
    if ((size_t)end > file->data_size)
        return bd_fail(error, "the file is cut short before its end");

    *tensor = (struct tensor){.count = 1, .bytes = file->data + start};
    *size = (size_t)(end - start);
    while (tensor->element < ELEMENT_OTHER && strcmp(type, elements[tensor->element].name) != 0)
        tensor->element++;
    for (; tensor->rank < (int)json_array_size(shape); tensor->rank++) {
        json_t *extent = json_array_get(shape, tensor->rank);
        json_int_t length = json_is_integer(extent) ? json_integer_value(extent) : -1;
        if (length < 0 || length > INT_MAX || (tensor->count *= (size_t)length) > INT_MAX)
            return bd_fail(error, "its shape is malformed");
        tensor->shape[tensor->rank] = (int)length;
    }
    if (tensor->element != ELEMENT_OTHER && *size != tensor->count * elements[tensor->element].size)
        return bd_fail(error, "its shape does not agree with its %zu bytes", *size);
    return true;
}

static bool check_tensors(const struct safetensors *file, struct bd_error *error)
{
    const char *name = nullptr;
    json_t *entry = nullptr;
    size_t total = 0;
    json_object_foreach (file->tensors, name, entry) {
        struct tensor tensor;
        size_t size = 0;
        if (!describe(file, entry, &tensor, &size, error))
            return error_within(error, "tensor %.100s", name);
        total += size;
    }
    return total == file->data_size ||
           bd_fail(error, "damaged: the tensors take %zu bytes, but %zu follow the header", total,
                   file->data_size);
}

static bool check_checksum(const struct safetensors *file, const unsigned char *bytes, size_t size,
                           struct bd_error *error)
{
    const size_t offset = checksum_offset(bytes, size - LENGTH_SIZE - file->data_size);
    if (!offset)
        return true;
    char digits[CHECKSUM_DIGITS + 1];
    checksum(bytes, size, offset, digits);
    return memcmp(digits, bytes + offset, CHECKSUM_DIGITS) == 0 ||
           bd_fail(error, "the checksum does not match: the file was damaged or edited after it "
                          "was written");
}

bool safetensors_open(struct safetensors *file, const void *bytes, size_t size,
                      struct bd_error *error)
{
    const char *text = bytes;
    uint64_t header_size = 0;
    *file = (struct safetensors){};
    if (size <= LENGTH_SIZE || text[LENGTH_SIZE] != '{')
        return bd_fail(error, "not a safetensors file");
    memcpy(&header_size, bytes, LENGTH_SIZE);
    if (header_size > MAX_HEADER_SIZE)
        return bd_fail(error, "the header is larger than the limit of %d bytes", MAX_HEADER_SIZE);
    if (header_size > size - LENGTH_SIZE)
        return bd_fail(error, "the file is cut short inside its header");

    json_error_t problem;
    file->tensors = json_loadb(text + LENGTH_SIZE, header_size, JSON_REJECT_DUPLICATES, &problem);
    if (!file->tensors)
        return bd_fail(error, "the header is damaged: %s", problem.text);
    json_t *metadata = json_object_get(file->tensors, METADATA_KEY);
    file->metadata = json_is_object(metadata) ? json_incref(metadata) : json_object();
    json_object_del(file->tensors, METADATA_KEY);
    file->data = (unsigned char *)text + LENGTH_SIZE + header_size;
    file->data_size = size - LENGTH_SIZE - header_size;
    if (check_tensors(file, error) && check_checksum(file, bytes, size, error))
        return true;
    safetensors_close(file);
    return false;
}

void safetensors_close(struct safetensors *file)
{
    json_decref(file->tensors);
    json_decref(file->metadata);
    *file = (struct safetensors){};
}

bool safetensors_find(const struct safetensors *file, const char *name, struct tensor *tensor)
{
    struct bd_error unused;
    size_t size = 0;
    json_t *entry = json_object_get(file->tensors, name);
    return entry && describe(file, entry, tensor, &size, &unused);
}

static float widen(enum element element, const unsigned char *bytes)
{
    uint32_t half = bytes[0] | (uint32_t)bytes[1] << 8;
    if (element == ELEMENT_BF16) {
        union {
            uint32_t bits;
            float value;
        } wide = {.bits = half << 16};
        return wide.value;
    }
    int exponent = (int)(half >> 10 & 31);
    float fraction = (float)(half & 1023);
    float size = exponent == 31 ? NAN
                 : exponent     ? ldexpf(1024 + fraction, exponent - 25)
                                : ldexpf(fraction, -24);
    return half >> 15 ? -size : size;
}

bool tensor_read(const struct tensor *tensor, float *values, struct bd_error *error)
{
    if (tensor->element == ELEMENT_OTHER)
        return bd_fail(error, "its type must be F32, F16, BF16 or I8");
    if (tensor->element == ELEMENT_I8) {
        for (size_t i = 0; i < tensor->count; i++)
            values[i] = ((const int8_t *)tensor->bytes)[i];
        return true;
    }
    if (tensor->element == ELEMENT_F32)
        memcpy(values, tensor->bytes, tensor->count * sizeof(float));
    else
        for (size_t i = 0; i < tensor->count; i++)
            values[i] = widen(tensor->element, (const unsigned char *)tensor->bytes + 2 * i);
    for (size_t i = 0; i < tensor->count; i++)
        if (!isfinite(values[i]))
            return bd_fail(error, "it holds NaN or infinity");
    return true;
}

/* ---- Writing ---- */

void safetensors_begin(struct safetensors *file)
{
    *file = (struct safetensors){.tensors = json_object(),
                                 .metadata =
                                     json_pack("{s:s}", SAFETENSORS_CHECKSUM_KEY, BLANK_CHECKSUM)};
    json_object_set(file->tensors, METADATA_KEY, file->metadata);
}

void safetensors_add(struct safetensors *file, const char *name, const struct tensor *tensor)
{
    size_t start = file->data_size;
    file->data_size += tensor->count * elements[tensor->element].size;
    file->data = memory_resize(file->data, file->data_size, 1);
    memcpy(file->data + start, tensor->bytes, file->data_size - start);

    json_t *shape = json_array();
    for (int axis = 0; axis < tensor->rank; axis++)
        json_array_append_new(shape, json_integer(tensor->shape[axis]));
    json_object_set_new(file->tensors, name,
                        json_pack("{s:s, s:o, s:[II]}", "dtype", elements[tensor->element].name,
                                  "shape", shape, "data_offsets", (json_int_t)start,
                                  (json_int_t)file->data_size));
}

void *safetensors_finish(struct safetensors *file, size_t *size)
{
    /* The format pads the header with spaces, so that the data is aligned. */
    uint64_t header_size = (json_dumpb(file->tensors, nullptr, 0, JSON_COMPACT) + 7) / 8 * 8;
    *size = LENGTH_SIZE + header_size + file->data_size;
    unsigned char *bytes = memory_resize(file->data, *size, 1);
    memmove(bytes + LENGTH_SIZE + header_size, bytes, file->data_size);
    memcpy(bytes, &header_size, LENGTH_SIZE);
    memset(bytes + LENGTH_SIZE, ' ', header_size);
    json_dumpb(file->tensors, (char *)bytes + LENGTH_SIZE, header_size, JSON_COMPACT);

    size_t offset = checksum_offset(bytes, header_size);
    char digits[CHECKSUM_DIGITS + 1];
    checksum(bytes, *size, offset, digits);
    memcpy(bytes + offset, digits, CHECKSUM_DIGITS);
    safetensors_close(file);
    return bytes;
}
