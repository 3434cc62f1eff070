_target_: mine.Process
n: ${grid.n}
tau2: ${grid.tau2}
