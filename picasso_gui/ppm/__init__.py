"""The projected power method (PPM; Chen & Candès, 2018) and its applications.

solver.py        `iterate`, the loop z ← Project(μ L z)
projections.py   The projection onto the simplex
theory.py        Recovery thresholds, and errors against a known truth
differences/     States or angles from their pairwise differences
shapes/          Aligning 3D shapes
matching/        Matching landmarks across frames
dixon/           Separating water and fat in MRI
"""
