# Walks, copies and deletes folders. Nothing here follows a link.

# Windows drops these characters from a path, which then names another item, perhaps the parent.
function Assert-Reachable([string]$Path) {
    if ($OnWindows -and $Path -match '[. ]$') { throw "'$Path' is refused, because its name ends with a dot or a space." }
}

function Get-Child([string]$Folder) {
    foreach ($path in [IO.Directory]::GetFileSystemEntries($Folder)) {
        Assert-Reachable $path
        $path
    }
}

# All that is under a folder, parents first: Path, Kind, and Name from that folder on.
function Get-Tree([string]$Folder) {
    $start = $Folder.TrimEnd($Separator[0]).Length + 1
    $pending = [Collections.Generic.Queue[string]]::new()
    $pending.Enqueue($Folder)
    while ($pending.Count) {
        foreach ($path in Get-Child $pending.Dequeue()) {
            $kind = Get-Kind $path
            if ($kind -eq 'folder') { $pending.Enqueue($path) }
            @{ Path = $path; Kind = $kind; Name = $path.Substring($start) }
        }
    }
}

# Leaving such an item out would make a copy or an archive that only looks complete.
function Assert-Copyable($Item) {
    if ($Item.Kind -eq 'link') { throw "'$($Item.Path)' is a link, and links are not followed. Nothing was written." }
    if ($Item.Kind -ne 'folder' -and $Item.Kind -ne 'file') { throw "Not a file: $($Item.Path)" }
}

# Fails unless the path is free or holds this kind of item, and a file only with force. Returns whether it does.
function Test-Taken([string]$Path, [string]$Kind) {
    $found = Get-Kind $Path
    if ($found -eq 'link') { throw "'$Path' is a link, and links are not followed. Nothing was written." }
    if ($found -ne 'missing' -and $found -ne $Kind) { throw "'$Path' is in the way: it exists, and is not a $Kind." }
    if ($found -eq 'file' -and -not $Arguments.Force) { throw "The file already exists, and force is off: $Path" }
    $found -eq $Kind
}

# Windows neither deletes a read-only item nor overwrites a hidden one.
function Clear-Protection([string]$Path) {
    if ($OnWindows -and ([int][IO.File]::GetAttributes($Path) -band [int][IO.FileAttributes]'ReadOnly, Hidden, System')) {
        [IO.File]::SetAttributes($Path, 'Normal')
    }
}

function Copy-File([string]$Path, [string]$Target) {
    if ([IO.File]::Exists($Target)) { Clear-Protection $Target }
    [IO.File]::Copy($Path, $Target, $true)
}

function Move-File([string]$Path, [string]$Target) {
    $isTaken = Test-Taken $Target 'file'
    if (-not $OnWindows) { return [IO.File]::Move($Path, $Target, $isTaken) }
    if (-not $isTaken -and [IO.Path]::GetPathRoot($Path) -eq [IO.Path]::GetPathRoot($Target)) { return [IO.File]::Move($Path, $Target) }
    # The .NET Framework cannot move onto a file, and deleting that first would lose it if the move failed.
    # Between volumes, Windows calls a move a success although it could not remove the original.
    Copy-File $Path $Target
    try { Remove-Entry $Path 'file' }
    catch { throw "'$Path' was copied to '$Target', but could not be removed: $(Get-Reason $_)" }
}

function Copy-Tree([string]$Folder, [string]$Target) {
    $items = @(@{ Path = $Folder; Kind = 'folder'; Name = '' }) + @(Get-Tree $Folder)
    foreach ($item in $items) {
        Assert-Copyable $item
        $item.Target = [IO.Path]::Combine($Target, $item.Name)
        if (Test-Within $item.Target $Folder) { throw "A folder cannot be copied or moved into itself: $($item.Target)" }
        $null = Test-Taken $item.Target $item.Kind
    }
    foreach ($item in $items) {
        if ($item.Kind -eq 'file') { Copy-File $item.Path $item.Target; continue }
        # A private folder stays private. Its owner must be able to fill it, though.
        $mode = if (-not $OnWindows) { [IO.DirectoryInfo]::new($item.Path).UnixFileMode }
        if ($mode) { $null = [IO.Directory]::CreateDirectory($item.Target, $mode -bor 'UserRead, UserWrite, UserExecute') }
        else { $null = [IO.Directory]::CreateDirectory($item.Target) }
    }
}

function Remove-Entry([string]$Path, [string]$Kind) {
    if ($Kind -eq 'missing') { return }
    if ($Kind -ne 'link') { Clear-Protection $Path }
    # Windows removes a link to a folder as it does an empty folder.
    $isFolder = $Kind -eq 'folder' -or
        ($OnWindows -and ([int][IO.File]::GetAttributes($Path) -band [int][IO.FileAttributes]::Directory))
    if ($isFolder) { [IO.Directory]::Delete($Path, $false) } else { [IO.File]::Delete($Path) }
}

function Remove-Tree([string]$Folder) {
    foreach ($path in Get-Child $Folder) {
        $kind = Get-Kind $path
        if ($kind -eq 'folder') { Remove-Tree $path } else { Remove-Entry $path $kind }
    }
    Remove-Entry $Folder 'folder'
}
