// The routines that DSP code calls to save and restore its registers. Code for Linux does that itself, so musl has none.
// Each pair from r17:16 up lies 8 bytes further below the frame pointer.

.macro save last, high, low
    .globl __save_r16_through_\last
__save_r16_through_\last:
    memd(fp + #(112 - 8 * \low) / 2) = r\high:\low
.endm

.macro restore last, high, low, ending
    .globl __restore_r16_through_\last\()_and_deallocframe\ending
__restore_r16_through_\last\()_and_deallocframe\ending:
    r\high:\low = memd(fp + #(112 - 8 * \low) / 2)
.endm

// Each entry runs on into the next.
.macro each_pair action, rest:vararg
    \action r27, 27, 26 \rest
    \action r25, 25, 24 \rest
    \action r23, 23, 22 \rest
    \action r21, 21, 20 \rest
    \action r19, 19, 18 \rest
    \action r17, 17, 16 \rest
.endm

    .text
    each_pair save
    jumpr lr

    each_pair restore
    dealloc_return

    each_pair restore, _before_tailcall
    // In one packet, so that the jump is to the caller of this routine.
    {
        deallocframe
        jumpr lr
    }
