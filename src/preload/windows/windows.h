/* Checks a program's launches in windows (window/window.h), which need no PTX. This is what the
 * rest of the agent of `rk run` calls. */
#ifndef RK_PRELOAD_WINDOWS_WINDOWS_H
#define RK_PRELOAD_WINDOWS_WINDOWS_H

#include "preload/run/note.h"

/* Returns whether the settings allow windows. Nothing else here may be called unless they do. */
bool rk_windows_start(void);

/* Makes the launch once, and counts it. */
CUresult rk_windows_launch(const rk_seen_launch *launch, rk_note *note);

/* Follows any other call. `make` makes it, as it would without windows. */
CUresult rk_windows_call(const rk_call *call, CUresult (*make)(const rk_call *call));

/* Checks what has been launched, and lets no window open until rk_windows_resume(). The second also
 * frees all that windows hold. */
void rk_windows_pause(void);
void rk_windows_release(void);
void rk_windows_resume(void);

/* The same, after calls that were not seen and may have freed memory. */
void rk_windows_resume_in_doubt(void);

/* Checks what has been launched, because some memory is no longer this process's alone. */
void rk_windows_note_sharing(void);

#endif
