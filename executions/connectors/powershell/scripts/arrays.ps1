# The request's lists are read as ArrayLists, for which .Length gives each item's length and [string]::Join the
# type's name. Each of its Lists is the path to one that a script is to get as an array, the inner ones first.
function Convert-List($Request) {
    foreach ($path in $Request['Lists']) {
        $list = $Request
        foreach ($key in $path) {
            $owner = $list
            if ($owner -is [System.Collections.ICollection]) { $list = $owner[$key] } else { $list = $owner.$key }
        }
        # ToArray would make all empty ones the same object.
        $array = [object[]]::new($list.Count)
        $list.CopyTo($array)
        if ($owner -is [System.Collections.ICollection]) { $owner[$key] = $array } else { $owner.$key = $array }
    }
}
