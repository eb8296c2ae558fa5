param($Arguments)
trap { throw (Get-Reason $_) }

$folder = Resolve-AgentPath $Arguments.Path
Assert-Kind $folder 'folder'
$filter = [Management.Automation.WildcardPattern]::new($Arguments.Filter, 'IgnoreCase')
$paths = [Collections.Generic.List[string]]::new()
foreach ($path in [IO.Directory]::EnumerateFileSystemEntries($folder)) {
    if ($filter.IsMatch([IO.Path]::GetFileName($path))) { $paths.Add($path) }
}
$paths.Sort([StringComparer]::OrdinalIgnoreCase)

$entries = [Collections.Generic.List[hashtable]]::new()
foreach ($path in $paths.GetRange(0, [Math]::Min($paths.Count, [int]$Arguments.MostEntries))) {
    $item = [IO.FileInfo]::new($path)
    $entry = @{ name = $item.Name; kind = Get-Kind $path }
    if ($entry.kind -eq 'file') { $entry.bytes = $item.Length }
    if ($entry.kind -in 'file', 'folder') { $entry.modified = $item.LastWriteTimeUtc.ToString('u') }
    $entries.Add($entry)
}
@{ Entries = $entries; Total = $paths.Count }
