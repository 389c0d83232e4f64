"""The back end for the CPU: schedules, LLVM code, vector maths and the thread pool."""
