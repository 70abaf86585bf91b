"""Questions about a problem and its optimum: cross-checks, audits, support vectors, the path in C.

Each entry point is a module, with helpers of its own:

    verify          runs, control, svm_statements, softmax_statements, findings, report
    audit           answers, fitted, caveats
    roles           optima
    path            tracing
    leave_one_out   refits, withdrawal

`verify` and `audit` both measure with `functions` and `yardstick`.
"""
