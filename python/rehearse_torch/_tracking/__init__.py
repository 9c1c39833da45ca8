"""Follows where a job's values come from: memory that nothing wrote, and data that only some ranks have.

The virtual GPU keeps marks on device memory (`record/gpu/marks.h`), and moves them with copies and NCCL's
calls. `kernels` carries them through operators. `parameters` and `reads` watch where they arrive, and `reads`
also changes a value when `capture` runs the script again to turn a branch.
"""
