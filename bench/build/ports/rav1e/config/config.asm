; The settings that rav1e's x86 sources include.
%define private_prefix rav1e
%define ARCH_X86_32 0
%define ARCH_X86_64 1
%define PIC 1
%define STACK_ALIGNMENT 16
%define HAVE_AVX512ICL 1
%pragma preproc sane_empty_expansion true
