"""The CPU target: schedules, LLVM code, vector maths and the thread pool."""
