# `phoenix` in the powersaver mode.
# ignite-xdna is jdominick05/ignite-xdna, on a Ryzen 7 8700G.
format: 1
name: phoenix-powersaver
extends: phoenix.yaml
chip: Phoenix on Windows, in the powersaver mode

clock: 800 MHz                 # measured: ignite-xdna
