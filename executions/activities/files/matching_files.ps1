# Copies, moves or deletes the files in a folder that match a pattern.
param($Arguments)
trap { throw (Get-Reason $_) }

# Checks every file and its place before any is touched.
function Assert-Transferable([string]$Path, [string]$Target) {
    $kind = Get-Kind $Path
    if ($kind -ne 'missing') { Assert-Copyable @{ Path = $Path; Kind = $kind } }
    if ($isInsideDestination -and (Test-Within $Target $folder)) { throw "'$Path' would land in the folder that it comes from, as '$Target'. Nothing was written." }
    $null = Test-Taken $Target 'file'
    for ($parent = [IO.Path]::GetDirectoryName($Target); $checked.Add($parent); $parent = [IO.Path]::GetDirectoryName($parent)) {
        $null = Test-Taken $parent 'folder'
    }
}

function Invoke-Operation([string]$Path, [string]$Target) {
    if ($operation -eq 'delete') { return Remove-Entry $Path (Get-Kind $Path) }
    $null = [IO.Directory]::CreateDirectory([IO.Path]::GetDirectoryName($Target))
    if ($operation -eq 'move') { return Move-File $Path $Target }
    $null = Test-Taken $Target 'file'
    Copy-File $Path $Target
}

$operation = $Arguments.Operation
$folder = Resolve-AllowedPath $Arguments.Path
Assert-Kind $folder 'folder'
if ($Arguments.IncludeSubdirectories -and $operation -ne 'copy') {
    if (-not (Test-Share $folder)) { Assert-NotDriveRoot $folder }
    if ($Arguments.Path -match '^[\\/]{2}[^\\/]+[\\/]+([A-Z]|ADMIN)\$[\\/.]*$') {
        throw "'$($Arguments.Path)' is refused, because it is the root of a drive or of Windows."
    }
}
$destination = ''
if ($operation -ne 'delete') {
    $destination = Resolve-AllowedPath $Arguments.Destination
    if ($destination.Equals($folder, $PathComparison)) { throw "The source and the destination are the same folder: $folder" }
    $null = Test-Taken $destination 'folder'
    $isInsideDestination = Test-Within $folder $destination
    $checked = [Collections.Generic.HashSet[string]]::new($PathComparer)
    $null = $checked.Add($destination)
}

# Measured first, or the step would touch files and then be unable to say which.
$bytesAroundPaths = 32
$room = [long]$Arguments.MostBytes
$start = $folder.TrimEnd($Separator[0]).Length + 1
$began = [datetime]::UtcNow
$plan = [Collections.Generic.List[hashtable]]::new()
foreach ($path in (Find-Match $folder $operation ($room / $bytesAroundPaths) $began $destination)) {
    $file = @{ path = $path }
    if ($destination) { $file.destination = [IO.Path]::Combine($destination, $path.Substring($start)) }
    $room -= $bytesAroundPaths + [Text.Encoding]::UTF8.GetByteCount((($path + $file.destination) -replace '[\\"]', '..' -replace '[\x00-\x1f]', '......'))
    if ($room -lt 0) { return @{ TooMany = $true } }
    if ($destination) { Assert-Transferable $path $file.destination }
    $plan.Add($file)
}

# One file that is in use does not hold up the others.
$done = [Collections.Generic.List[hashtable]]::new()
$failed = [Collections.Generic.List[hashtable]]::new()
$untried = $plan.Count
foreach ($file in $plan) {
    if ($failed.Count -ge $Arguments.MostFailures) { break }
    $untried--
    try {
        # Since it was found, it may have been written to, or a rotation may have put a new log in its place.
        if ((Get-Kind $file.path) -in 'missing', 'folder' -or -not (Test-Age $file.path $began)) { continue }
        Invoke-Operation $file.path $file.destination
        $done.Add($file)
    }
    catch { $failed.Add(@{ path = $file.path; error = [string](Get-Reason $_) }) }
}
@{ Done = $done; Failed = $failed; Untried = $untried }
