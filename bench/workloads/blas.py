"""numpy on OpenBLAS: products, factorisations and vector routines, in four types."""
import numpy as np

rng = np.random.default_rng(1)
for kind in (np.float32, np.float64, np.complex64, np.complex128):
    a = rng.random((600, 600)).astype(kind)
    v = a[0].copy()
    for _ in range(8):
        a @ a
        a @ a.T
        np.linalg.solve(a, a)
        np.linalg.cholesky(a @ a.T + 600 * np.eye(600, dtype=kind))
    for _ in range(500):
        a @ v, v @ a, v @ v
    np.linalg.qr(a)
    np.linalg.svd(a[:250, :250])
    np.linalg.eigh(a[:250, :250])
