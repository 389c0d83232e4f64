"""The JIT: a fusion becomes loop IR, and a back end, `cpu` or `cuda`, schedules and renders that."""
