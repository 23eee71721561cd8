// void* dlopen(const char* name, int mode)
//
// dlmend_intercept returns a handle, or in a second register a function to jump to. After the jump,
// the return address and the arguments are as the program left them, so glibc sees the real caller.
        .text
#if defined(__x86_64__)
        .globl  dlopen
        .type   dlopen, @function
dlopen:
        .cfi_startproc
        endbr64
        mov     (%rsp), %rdx
        sub     $24, %rsp
        .cfi_adjust_cfa_offset 24
        mov     %rdi, (%rsp)
        mov     %rsi, 8(%rsp)
        call    dlmend_intercept
        mov     (%rsp), %rdi
        mov     8(%rsp), %rsi
        add     $24, %rsp
        .cfi_adjust_cfa_offset -24
        test    %rdx, %rdx
        jz      1f
        jmp     *%rdx
1:      ret
        .cfi_endproc
        .size   dlopen, . - dlopen
#else
        .globl  dlopen
        .type   dlopen, %function
        .balign 4
dlopen:
        .cfi_startproc
        hint    34                      // bti c
        mov     x2, x30                 // before it is signed
        hint    25                      // paciasp
        .cfi_negate_ra_state
        stp     x29, x30, [sp, -32]!
        .cfi_def_cfa_offset 32
        .cfi_offset x29, -32
        .cfi_offset x30, -24
        mov     x29, sp
        stp     x0, x1, [sp, 16]
        bl      dlmend_intercept
        mov     x16, x1                 // "bti c" accepts a jump through x16
        ldp     x2, x1, [sp, 16]
        ldp     x29, x30, [sp], 32
        .cfi_restore x29
        .cfi_restore x30
        .cfi_def_cfa_offset 0
        hint    29                      // autiasp
        .cfi_negate_ra_state
        cbz     x16, 1f
        mov     x0, x2
        br      x16
1:      ret
        .cfi_endproc
        .size   dlopen, . - dlopen
#endif

// The linked proxy.S, whose path the build gives as PROXY_FILE.
        .section .rodata
        .globl  dlmend_proxy_image, dlmend_proxy_image_end
        .hidden dlmend_proxy_image, dlmend_proxy_image_end
dlmend_proxy_image:
        .incbin PROXY_FILE
dlmend_proxy_image_end:

// What probe.cc knows of the built-in map, from FACTS_FILE.
        .globl  dlmend_built_in_facts
        .hidden dlmend_built_in_facts
dlmend_built_in_facts:
        .incbin FACTS_FILE

#include "shim/common/notes.inc"
