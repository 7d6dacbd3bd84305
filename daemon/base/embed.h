/* Builds a text file into the program. List the file in the source's OBJECT_DEPENDS. */
#pragma once

/* Defines `const char name[]` as the file's content and a NUL. `path` must be absolute. */
#define EMBED_TEXT(name, path)                                         \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n" \
            ".byte 0\n.popsection");                                   \
    extern const char name[] __attribute__((visibility("hidden"))) /* NOLINT: a declarator */
