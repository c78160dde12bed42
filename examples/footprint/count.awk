# Counts instructions in the log of `qemu-system-arm -d in_asm,exec,nochain` for `traced` and
# `crowded`. The variable `expected` says how many calls of `counted_submit` the log must have.
#
# QEMU lists each block of instructions once, and then names the block each time that it runs.

function run(block, symbol,    i) {
    if (symbol == "counted_submit" && caller == "") { caller = last_symbol; submits++ }
    if (symbol == caller) caller = ""
    if (caller != "") cost[submits] += size[block]
    last_symbol = symbol

    # A critical section begins with `cpsid` and ends with `msr primask`. They nest.
    for (i = 1; i <= size[block]; i++) {
        if (depth > 0 && ++stretch > longest) longest = stretch
        if (code[block, i] ~ /cpsid/ && depth++ == 0) stretch = 0
        if (code[block, i] ~ /msr +primask/) depth--
    }
}

/^IN:/ { listed = "" }
/^0x/ {
    if (listed == "") { listed = substr($1, 3, 8); size[listed] = 0 }
    code[listed, ++size[listed]] = $0
}
/^Trace/ { split($4, fields, "/"); run(fields[2], $5) }

END {
    if (submits != expected || caller != "" || longest == 0 || depth != 0) {
        print "error: the trace is not that of the expected submits and whole critical sections" > "/dev/stderr"
        exit 1
    }
    if (submits == 2) printf "waking_submit %d\nsubmit %d\n", cost[1], cost[2]
    printf "masked %d\n", longest
}
