/* Calls a function whose return instruction is followed at once by another function. */
__asm__(".text\n"
        ".globl tiny, never_called\n"
        ".type tiny, @function\n"
        ".type never_called, @function\n"
        "tiny: .cfi_startproc; mov %edi, %eax; ret; .cfi_endproc; .size tiny, . - tiny\n"
        "never_called: .cfi_startproc; ud2; .cfi_endproc; .size never_called, . - never_called\n");

int tiny(int number);

int main(void)
{
    for (int i = 0; i < 20000; i++)
        tiny(i);
    return 0;
}
