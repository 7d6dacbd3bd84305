/* Where a bearing is damaged: the word that models, manifests and the diagnosis share. */
#pragma once

enum fault { FAULT_NONE, FAULT_INNER, FAULT_OUTER, FAULT_BALL, FAULT_CAGE, FAULT_COUNT };

/* "normal", "inner", "outer", "ball", "cage" and nullptr, so that it serves as a setting's choices.
 */
extern const char *const fault_names[FAULT_COUNT + 1];

/*
 * "inner_007" and "Outer race" name a fault; "inner and outer" does not. A class that vouches for a
 * machine is never guessed: "normal 2" is one, but "normal bearing, loose foot" is not.
 */
bool fault_from_label(const char *text, enum fault *fault);
