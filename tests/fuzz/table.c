#include "file/table.h"
#include "fuzz.h"

#include <math.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const required[] = {"file", "rpm", nullptr};
    struct bd_error error = {""};
    struct table *table = table_read(fuzz_file(data, size), required, &error);
    fuzz_require(table || *error.text);
    for (size_t row = 0; table && row < table_rows(table); row++) {
        double rpm = 0;
        fuzz_require(!table_number(table, row, "rpm", &rpm, &error) || isfinite(rpm));
    }
    table_free(table);
    return 0;
}
