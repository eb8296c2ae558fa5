param($Arguments)
trap { throw (Get-Reason $_) }
Add-Type -AssemblyName System.IO.Compression, System.IO.Compression.FileSystem

function Resolve-EntryPath([string]$Name, [string]$Folder) {
    $escapes = "The entry '$Name' would escape the destination. Nothing was written."
    if ($Name -match '^[\\/]|^[A-Za-z]:|(^|[\\/])\.\. *([\\/]|$)') { throw $escapes }
    $path = Get-FullPath ([IO.Path]::Combine($Folder, $Name))
    if (-not (Test-Within $path $Folder)) { throw $escapes }
    $path
}

# Checks every entry against the disk and the other entries, and returns where each goes.
function Get-Plan($Archive, [string]$ArchivePath, [string]$Folder) {
    $planned = [Collections.Generic.Dictionary[string, string]]::new($PathComparer)
    $planned[$Folder] = 'folder'
    foreach ($entry in $Archive.Entries) {
        # Older versions of the .NET Framework separate with backslashes.
        $kind = if ($entry.FullName -match '[\\/]\z') { 'folder' } else { 'file' }
        $path = Resolve-EntryPath $entry.FullName $Folder
        if ($path.Equals($ArchivePath, $PathComparison)) { throw "The entry '$($entry.FullName)' would overwrite the archive itself." }
        @{ Entry = $entry; Path = $path; Kind = $kind }

        while (-not $planned.ContainsKey($path)) {
            if ((Test-Taken $path $kind) -and $kind -eq 'file' -and -not $Arguments.Force) {
                throw "The file already exists, and force is off: $path"
            }
            $planned[$path] = $kind
            $path = [IO.Path]::GetDirectoryName($path)
            $kind = 'folder'
        }
        if ($planned[$path] -ne $kind) { throw "The archive holds '$path' both as a file and as a folder." }
        if ($kind -eq 'file' -and -not $Arguments.Force) { throw "The archive holds '$path' twice, and force is off." }
    }
}

$archivePath = Resolve-AllowedPath $Arguments.Source
Assert-Kind $archivePath 'file'
$folder = Resolve-AllowedPath $Arguments.Destination
$null = Test-Taken $folder 'folder'

try { $archive = [IO.Compression.ZipFile]::OpenRead($archivePath) }
catch [IO.InvalidDataException] { throw "Not a zip archive: $archivePath ($(Get-Reason $_))" }
try {
    $plan = @(Get-Plan $archive $archivePath $folder)
    $null = [IO.Directory]::CreateDirectory($folder)
    foreach ($item in $plan) {
        if ($item.Kind -eq 'folder') { $null = [IO.Directory]::CreateDirectory($item.Path); continue }
        $null = [IO.Directory]::CreateDirectory([IO.Path]::GetDirectoryName($item.Path))
        if ($Arguments.Force -and [IO.File]::Exists($item.Path)) { Clear-Protection $item.Path }
        [IO.Compression.ZipFileExtensions]::ExtractToFile($item.Entry, $item.Path, $Arguments.Force)
    }
}
finally { $archive.Dispose() }
@{ Size = 0 }
