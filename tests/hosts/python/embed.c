/* Runs its argument as Python, in an interpreter that it embeds. */
void Py_Initialize(void);
int PyRun_SimpleString(const char *text);
int Py_FinalizeEx(void);

static __attribute__((noinline)) int run_script(const char *text)
{
    int rc = PyRun_SimpleString(text);
    return Py_FinalizeEx() || rc;
}

int main(int argc, char **argv)
{
    Py_Initialize();
    return argc != 2 || run_script(argv[1]) ? 1 : 0;
}
