# Prints one Markdown table for each unit in the records. Load figures.awk first.

function print_table(unit,    columns, column_count, column, row, heading, rule, line) {
    column_count = split("PAPI,Ours,Floor,Ratio" (unit in unit_has_counts ? ",System calls,Locked" : ""), columns, ",")
    heading = sprintf("| %-54s |", unit)
    rule = "|--------------------------------------------------------|"
    for (column = 1; column <= column_count; column++) {
        heading = heading sprintf(" %12s |", columns[column])
        rule = rule "-------------:|"
    }
    print "\n" heading "\n" rule
    for (row = 1; row <= key_count; row++) {
        if (units[keys[row]] != unit) continue
        line = sprintf("| %-54s |", labels[keys[row]])
        for (column = 1; column <= column_count; column++) line = line sprintf(" %12s |", format_cell(columns[column], keys[row]))
        print line
    }
}

END {
    for (row = 1; row <= key_count; row++)
        if (!is_printed[units[keys[row]]]++) print_table(units[keys[row]])
}
