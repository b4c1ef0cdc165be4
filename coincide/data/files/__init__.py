"""Reading tables from files, as people save them.

`contents` finds the bytes. `delimited` and `workbooks` make standard CSV of them, in which
`standard` finds the table. `typed` reads the formats that have types. Each gives a `Part`.
`columns` then types the text of the columns that are asked for, by the rules in `cells`, and
`table` joins the parts.
"""

from coincide.data.files.contents import reading
from coincide.data.files.table import Files, Scanned, open_files, read

__all__ = ["Files", "Scanned", "open_files", "read", "reading"]
