param($Arguments)
trap { throw (Get-Reason $_) }
Add-Type -AssemblyName System.IO.Compression, System.IO.Compression.FileSystem

function Find-Source([string]$Source) {
    $start = $Source.LastIndexOfAny([char[]]'\/') + 1
    $name = $Source.Substring($start)
    if ($name -notmatch '[*?]') {
        $path = Resolve-AllowedPath $Source
        Assert-NotDriveRoot $path
        if ((Get-Kind $path) -ne 'missing') { $path }
        return
    }
    $folder = Resolve-AllowedPath ($Source.Substring(0, $start) + '.')
    Assert-Kind $folder 'folder'
    $pattern = New-NamePattern $name
    foreach ($path in [IO.Directory]::GetFileSystemEntries($folder)) {
        if (-not $pattern.IsMatch([IO.Path]::GetFileName($path))) { continue }
        if ($OnWindows) { Assert-WindowsName $path }
        $path
    }
}

function Get-SourceTree([string]$Path) {
    $top = @{ Path = $Path; Kind = Get-Kind $Path; Name = [IO.Path]::GetFileName($Path) }
    $top
    if ($top.Kind -ne 'folder') { return }
    foreach ($item in Get-Tree $Path) {
        $item.Name = $top.Name + '/' + $item.Name.Replace($Separator, '/')
        $item
    }
}

$archivePath = Resolve-AllowedPath $Arguments.Destination
$exists = Test-Taken $archivePath 'file'
Assert-Kind ([IO.Path]::GetDirectoryName($archivePath)) 'folder'

$members = [Collections.Generic.List[hashtable]]::new()
foreach ($path in Find-Source $Arguments.Source) {
    foreach ($item in Get-SourceTree $path) {
        # An earlier archive among the sources would be packed into its successor.
        if ($item.Path.Equals($archivePath, $PathComparison)) { continue }
        Assert-Copyable $item
        if ($item.Name.Contains('\')) { throw "'$($item.Path)' has a backslash in its name, which would be extracted as a folder." }
        $members.Add($item)
    }
}
if (-not $members.Count) { throw "Nothing matches the source: $($Arguments.Source)" }

$level = [IO.Compression.CompressionLevel]$Arguments.CompressionLevel
$temporary = Get-TemporaryPath $archivePath
try {
    $archive = [IO.Compression.ZipFile]::Open($temporary, 'Create')
    try {
        # Entry by entry, because CreateFromDirectory follows links and may write backslashes.
        foreach ($item in $members) {
            if ($item.Kind -eq 'folder') { $null = $archive.CreateEntry($item.Name + '/') }
            else { $null = [IO.Compression.ZipFileExtensions]::CreateEntryFromFile($archive, $item.Path, $item.Name, $level) }
        }
    }
    finally { $archive.Dispose() }
    Complete-File $temporary $archivePath
}
finally { Remove-TemporaryFile $temporary $archivePath $exists }
@{ Size = [IO.FileInfo]::new($archivePath).Length }
