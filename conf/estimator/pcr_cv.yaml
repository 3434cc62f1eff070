_target_: denseridge.PCRCV
label: PCR-CV
cv: ${folds}
