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

# .NET has read a name without the UTF-8 flag in the OEM code page. macOS and Linux, which give an entry a
# Unix mode, may write UTF-8 without saying so.
function Get-EntryName($Entry) {
    if (-not ($Entry.ExternalAttributes -shr 16) -or $Entry.FullName -cnotmatch '[^\x00-\x7f]') { return $Entry.FullName }
    try { (Get-StrictCodePage 65001).GetString((Get-StrictCodePage $oemCodePage).GetBytes($Entry.FullName)) }
    catch { $Entry.FullName }
}

# Checks every entry against the disk and the other entries, and returns where each goes.
function Get-Plan($Archive, [string]$ArchivePath, [string]$Folder) {
    # Names that differ only in case collide on every system, so that all give the same verdict.
    $kinds = [Collections.Generic.Dictionary[string, string]]::new([StringComparer]::OrdinalIgnoreCase)
    $checked = [Collections.Generic.HashSet[string]]::new($PathComparer)
    $kinds[$Folder] = 'folder'
    $null = $checked.Add($Folder)
    $room = [double]$Arguments.MaxExtractedMB * 1MB
    foreach ($entry in $Archive.Entries) {
        $name = Get-EntryName $entry
        # Older versions of the .NET Framework separate with backslashes.
        $kind = if ($name -match '[\\/]\z') { 'folder' } else { 'file' }
        $path = Resolve-EntryPath $name $Folder
        if ($path.Equals($ArchivePath, $PathComparison)) { throw "The entry '$name' would overwrite the archive itself." }
        if ((($entry.ExternalAttributes -shr 16) -band 0xF000) -eq 0xA000) {
            throw "The entry '$name' is a link, and links are not extracted. Nothing was written."
        }
        $room -= $entry.Length
        if ($room -lt 0 -or $entry.Length -lt 0) {
            throw "Extracted, the archive is over the limit of $($Arguments.MaxExtractedMB) MiB (maxExtractedMB). Nothing was written."
        }
        @{ Entry = $entry; Name = $name; Path = $path; Kind = $kind }

        while ($true) {
            if ($kinds.ContainsKey($path)) {
                if ($kinds[$path] -ne $kind) { throw "The archive holds '$path' both as a file and as a folder. Nothing was written." }
                if ($kind -eq 'file') { throw "The archive holds '$path' twice, whatever the case of its letters. Nothing was written." }
            }
            if (-not $checked.Add($path)) { break }
            $null = Test-Taken $path $kind
            $kinds[$path] = $kind
            $path = [IO.Path]::GetDirectoryName($path)
            $kind = 'folder'
        }
    }
}

# .NET checks no checksum, and 5.1 has no CRC-32 that is faster than a loop in script. A gzip stream ends with one.
function Test-Intact($Entry, [byte[]]$Buffer) {
    $sink = [IO.MemoryStream]::new()
    $gzip = [IO.Compression.GZipStream]::new($sink, [IO.Compression.CompressionLevel]::NoCompression, $true)
    $content = $Entry.Open()
    $left = $Entry.Length
    try {
        while ($left -ge 0 -and ($count = $content.Read($Buffer, 0, $Buffer.Length))) {
            $left -= $count
            $gzip.Write($Buffer, 0, $count)
            $sink.SetLength(0)
        }
    }
    finally {
        $content.Dispose()
        $gzip.Dispose()
    }
    if ($left) { return $false }
    $found = if ($Entry.Length) { [BitConverter]::ToUInt32($sink.GetBuffer(), $sink.Length - 8) } else { 0 }
    $found -eq $storedChecksum.GetValue($Entry)
}

function Assert-Intact($Plan) {
    $buffer = [byte[]]::new(1MB)
    foreach ($item in $Plan) {
        if ($item.Kind -ne 'file') { continue }
        $problem = 'its checksum or size is wrong'
        try { if (Test-Intact $item.Entry $buffer) { continue } }
        catch { $problem = (Get-Reason $_).TrimEnd('.') }
        throw "The entry '$($item.Name)' is damaged or protected by a password: $problem. Nothing was written."
    }
}

# The .NET Framework has no property for it.
$storedChecksum = [IO.Compression.ZipArchiveEntry].GetField('_crc32', [Reflection.BindingFlags]'Instance, NonPublic')
$oemCodePage = Get-CodePage 'OEMCP'
$archivePath = Resolve-AllowedPath $Arguments.Source
Assert-Kind $archivePath 'file'
$folder = Resolve-AllowedPath $Arguments.Destination
$null = Test-Taken $folder 'folder'

try { $archive = [IO.Compression.ZipFile]::Open($archivePath, 'Read', [Text.Encoding]::GetEncoding($oemCodePage)) }
catch [IO.InvalidDataException] { throw "Not a zip archive: $archivePath ($(Get-Reason $_))" }
try {
    $plan = @(Get-Plan $archive $archivePath $folder)
    Assert-Intact $plan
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
