# Prints the Markdown file `document` with the records' figures in its tables. Load figures.awk first.
#
# A row's label is its first cell. Its unit is its cell under "Unit" or, in a table without that
# column, the first heading. Rows without a record are unchanged; if `is_full_run` is 1, they are
# named on stderr. Records without a row are always named there.

function split_cells(line, cells) {
    gsub(/^\| *| *\|$/, "", line)
    return split(line, cells, / *\| */)
}

function update_row(line,    cells, column, unit, key) {
    split_cells(line, cells)
    unit = headings[1]
    for (column = 2; column <= heading_count; column++)
        if (headings[column] == "Unit") unit = cells[column]
    key = unit SUBSEP cells[1]
    if (!(key in units)) {
        if (is_full_run) print document ": not measured: " cells[1] " (" unit ")" >"/dev/stderr"
        return line
    }
    has_row[key] = 1
    line = "| " cells[1] " |"
    for (column = 2; column <= heading_count; column++) line = line " " format_cell(headings[column], key, cells[column]) " |"
    return line
}

END {
    while ((getline line <document) > 0) {
        if (line !~ /^\|/) heading_count = 0
        else if (line ~ /\| *PAPI *\| *Ours *\|/) heading_count = split_cells(line, headings)
        else if (heading_count && line !~ /^\|-/) line = update_row(line)
        print line
    }
    for (row = 1; row <= key_count; row++)
        if (!(keys[row] in has_row)) print document ": no row for: " labels[keys[row]] " (" units[keys[row]] ")" >"/dev/stderr"
}
