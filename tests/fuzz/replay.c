/* Stands in for libFuzzer in an ordinary build: gives the target each file named, once. */
#include "base/file.h"
#include "fuzz.h"

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        struct bd_error error;
        size_t size;
        char *data = file_read(argv[i], 1 << 26, &size, &error);
        if (!data) {
            fprintf(stderr, "%s\n", error.text);
            return EXIT_FAILURE;
        }
        LLVMFuzzerTestOneInput((const uint8_t *)data, size);
        free(data);
    }
    return argc > 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
