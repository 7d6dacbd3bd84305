/* Where a bearing is damaged: the word that models, manifests and the diagnosis share. */
#pragma once

enum fault { FAULT_NONE, FAULT_INNER, FAULT_OUTER, FAULT_BALL, FAULT_CAGE, FAULT_COUNT };

/* "normal", "inner", "outer", "ball", "cage" and NULL, so that it serves as a setting's choices. */
extern const char *const fault_names[FAULT_COUNT + 1];
