_target_: denseridge.BlockJamesSteinSelector
label: JS
n_blocks: 1
