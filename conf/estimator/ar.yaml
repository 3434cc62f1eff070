_target_: denseridge.AR
label: AR
