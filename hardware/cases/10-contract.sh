# The contract tests, what the design assumes of the driver, and the speed targets of the copies.

check "gpu_check" 120 gpu_check --device "$devices" --only contract,driver,speed
