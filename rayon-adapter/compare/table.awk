# Reads lines of contestant, row, time, CPU time and result. Prints the medians as a Markdown table, and
# compares the first contestant with the second.

function median(values, key,    count, sorted, i, j) {
    count = counts[key]
    for (i = 1; i <= count; i++) {
        for (j = i; j > 1 && sorted[j - 1] > values[key, i]; j--) sorted[j] = sorted[j - 1]
        sorted[j] = values[key, i]
    }
    return sorted[int((count + 1) / 2)]
}

{
    if (!($2 in results)) rows[++row_count] = $2
    else if (results[$2] != $5) { print "the results differ in " $2; has_failed = 1 }
    results[$2] = $5
    key = $1 SUBSEP $2
    times[key, ++counts[key]] = $3 + 0
    cpu[key, counts[key]] = $4 + 0
}

END {
    count = split(names, name, " ")
    printf "| Row |"
    for (i = 1; i <= count; i++) printf " %s, µs |", name[i]
    printf " Speed over %s | CPU over %s |\n|---|", name[2], name[2]
    for (i = 1; i <= count + 2; i++) printf "--:|"
    for (r = 1; r <= row_count; r++) {
        printf "\n| %s |", rows[r]
        for (i = 1; i <= count; i++) {
            time[i] = median(times, name[i] SUBSEP rows[r])
            printf time[i] < 100000 ? " %.2f |" : " %.0f |", time[i] / 1000
        }
        speed = time[2] / time[1]
        printf " %.2f | %.2f |", speed, median(cpu, name[1] SUBSEP rows[r]) / median(cpu, name[2] SUBSEP rows[r])
        if (time[2] < 100000) { short++; logs += log(speed < 10 ? speed : 10) }
    }
    if (short) printf "\n\nGeometric mean where %s takes under 100 µs, counting no row above 10: %.2f", name[2], exp(logs / short)
    print ""
    exit has_failed
}
