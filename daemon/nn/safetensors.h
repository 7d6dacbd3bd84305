/*
 * The safetensors container: a little-endian length, a JSON header, then the tensors' bytes. Files
 * written here also carry a CRC-32 in their metadata. One thread uses a reader or writer at a time.
 */
#pragma once

#include <bearingd/plugin.h>

#include <jansson.h>

#define SAFETENSORS_CHECKSUM_KEY "crc32"

enum { TENSOR_MAX_RANK = 8 };

/* Other types may be in a file, but cannot be read. */
enum element { ELEMENT_F32, ELEMENT_F16, ELEMENT_BF16, ELEMENT_I8, ELEMENT_OTHER };

struct tensor {
    enum element element;
    int rank;
    int shape[TENSOR_MAX_RANK];
    size_t count;
    const void *bytes; /* not aligned */
};

struct safetensors {
    json_t *tensors;  /* by name */
    json_t *metadata; /* texts by name; never nullptr */
    unsigned char *data;
    size_t data_size;
};

/* Checks the header, every tensor's place and any checksum. `bytes` must outlive the result. */
bool safetensors_open(struct safetensors *file, const void *bytes, size_t size,
                      struct bd_error *error);
void safetensors_close(struct safetensors *file);

bool safetensors_find(const struct safetensors *file, const char *name, struct tensor *tensor);

/* Converts `tensor->count` elements. Fails for a type that it cannot read, NaN and infinity. */
bool tensor_read(const struct tensor *tensor, float *values, struct bd_error *error);

/* Writing: begin, set the metadata, add tensors, finish. The caller frees the finished file. */
void safetensors_begin(struct safetensors *file);
void safetensors_add(struct safetensors *file, const char *name, const struct tensor *tensor);
void *safetensors_finish(struct safetensors *file, size_t *size);
