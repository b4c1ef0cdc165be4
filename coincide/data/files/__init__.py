"""Reading tables from files, as people save them.

`contents` finds the bytes. `delimited` and `workbooks` make clean CSV of them where they are not,
and `layout` finds the table in it. `typed` reads the formats that have types. Each gives a `Part`.
`columns` then types the text of the columns that are asked for, and `table` joins the parts.
"""

from coincide.data.files.contents import reading
from coincide.data.files.table import Files, Scanned, open_files, read

__all__ = ["Files", "Scanned", "open_files", "read", "reading"]
