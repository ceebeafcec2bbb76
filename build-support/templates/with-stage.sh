#!/bin/sh
# Runs a command with this folder first on the CPU's and the DSP's search paths: sh with-stage.sh ./program
stage=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd) || exit
usual='/vendor/lib/rfsa/adsp;/vendor/dsp;/usr/lib/rfsa/adsp;/usr/lib/dsp'
export LD_LIBRARY_PATH="$stage${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
# FastRPC reads only the first of these that is set.
export DSP_LIBRARY_PATH="$stage;${DSP_LIBRARY_PATH:-${ADSP_LIBRARY_PATH:-$usual}}"
export ADSP_LIBRARY_PATH="$stage;${ADSP_LIBRARY_PATH:-$usual}"
exec "$@"
