_target_: denseridge.BlockJamesSteinSelector
label: BJS
n_blocks: 2
