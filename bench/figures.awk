# Reads the benchmarks' records, keeps the best round of each figure, and formats table cells.
# print_tables.awk and update_tables.awk build on it.
#
# A record has tab-separated fields: SIDE UNIT LABEL COST [FLOOR [SYSCALL_COUNT LOCKED_COUNT]].
# bench/run adds SIDE, which is "papi" or "ours". A FLOOR of 0 means that none was measured.
# A row's key is UNIT SUBSEP LABEL.
BEGIN { FS = "\t" }

{
    key = $2 SUBSEP $3
    if (!(key in units)) keys[++key_count] = key
    units[key] = $2
    labels[key] = $3
    if (!(($1, key) in costs) || $4 + 0 < costs[$1, key]) costs[$1, key] = $4 + 0
    if ($1 == "ours" && $5 > 0 && (!(("floor", key) in costs) || $5 + 0 < costs["floor", key])) costs["floor", key] = $5 + 0
    if (NF >= 7) {
        syscall_counts[$1, key] = $6
        locked_counts[$1, key] = $7
        unit_has_counts[$2] = 1
    }
}

function format_cost(side, key,    text) {
    if (!((side, key) in costs)) return ""
    if (units[key] ~ /(^| )ns$/ && costs[side, key] < 100) return sprintf("%.1f", costs[side, key])
    text = sprintf("%.0f", costs[side, key])
    while (match(text, /[0-9][0-9][0-9][0-9](,|$)/)) text = substr(text, 1, RSTART) "," substr(text, RSTART + 1)
    return text
}

function format_ratio(key,    ratio) {
    if (!(("papi", key) in costs) || !(("ours", key) in costs) || costs["ours", key] <= 0) return ""
    ratio = costs["papi", key] / costs["ours", key]
    return sprintf(ratio >= 10 ? "%.0fx" : ratio >= 2 ? "%.1fx" : "%.2fx", ratio)
}

function format_count_pair(counts, key) {
    if (!(("ours", key) in counts)) return ""
    return (("papi", key) in counts ? counts["papi", key] : "-") " / " counts["ours", key]
}

# `column` is a table's heading. Returns `default_text` for a column that holds no figure.
function format_cell(column, key, default_text) {
    if (column == "PAPI") return format_cost("papi", key)
    if (column == "Ours") return format_cost("ours", key)
    if (column == "Floor") return format_cost("floor", key)
    if (column == "Ratio") return format_ratio(key)
    if (column == "System calls") return format_count_pair(syscall_counts, key)
    if (column == "Locked") return format_count_pair(locked_counts, key)
    return default_text
}
