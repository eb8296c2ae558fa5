param($Arguments)
trap { throw (Get-Reason $_) }

$folder = Resolve-AllowedPath $Arguments.Path
Assert-Kind $folder 'folder'
if ($Arguments.Pattern) { $paths = Find-Match $folder 'list' $Arguments.MostItems ([datetime]::UtcNow) }
else { $paths = [Collections.Generic.List[string]]::new([IO.Directory]::GetFileSystemEntries($folder)) }
if ($paths.Count -gt $Arguments.MostItems) { return @{ TooMany = $paths.Count } }
$start = $folder.TrimEnd($Separator[0]).Length + 1
$paths.Sort([StringComparer]::OrdinalIgnoreCase)

# A list and dates as text, because ConvertTo-Json in 5.1 may wrap arrays, and writes dates as \/Date(...)\/.
$children = [Collections.Generic.List[hashtable]]::new()
foreach ($path in $paths) {
    $item = [IO.FileInfo]::new($path)
    $attributes = [int]$item.get_Attributes()
    if ($attributes -eq -1) { continue }
    $isFolder = [bool]($attributes -band [int][IO.FileAttributes]::Directory)
    $length = if ($isFolder) { $null } else { $item.Length }
    $children.Add(@{ name = $path.Substring($start); length = $length; lastWriteTime = $item.LastWriteTime.ToString('o'); isFolder = $isFolder })
}
@{ Children = $children }
