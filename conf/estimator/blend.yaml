_target_: denseridge.Blend
label: Blend
memory: null  # maximum number of training periods; null: the full history
