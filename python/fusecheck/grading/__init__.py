"""`fusecheck grade`: many answers in KernelBench's form, each confined and within limits."""
