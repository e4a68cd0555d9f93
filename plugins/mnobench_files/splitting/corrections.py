"""The ways in which a card may get other samples than in the first release.

Each key that applies to a card becomes part of its `dataset_id`, and `compare` prints its sentence.
"""

CORRECTIONS = {
    "functions": "`n_u` and `n_u_test` take functions at random, and not the first ones",
    "rows": "`n_test` takes part of a test file at random, and not its start",
    "evened": "operators with more functions than others keep a random few, and not the first ones",
    "points": "functions with more points than others keep a random few, and not the first ones",
    "validation": "validation takes functions at random, and not the last ones",
    "draws": "draws that share an alpha, by rounding or with `independent: true`, are not merged",
    "linked": "samples that share frames in the file as stored, or are copies, stay in one split",
    "packed": "values are unpacked by `scale_factor` and `add_offset`, and fill values are gaps",
    "placeholders": "a NetCDF dimension without coordinates no longer puts all its nodes at 0",
    "links": "arrays that are HDF5 links are read",
    "parameters": "alpha has every parameter of the equation, and no other setting",
    "horizon": "the test is cut to the times of training",
    "centres": "PDEBench's incompressible flow is at the centres of its cells, as far as written",
    "torus": "neuraloperator's forced Navier-Stokes flow is periodic",
    "origin": "coordinates far from 0 are measured from the first node",
    "clock": "time counts from the first frame of each file",
    "totals": "rows that sum up others are left out",
    "units": "numbers with a unit, a currency, % or Fortran's exponent are read as numbers",
    "dates": "a column of dates as a spreadsheet's day numbers is no input",
}
