# fileOperation and folderOperation, apart from list.
param($Arguments)
trap { throw (Get-Reason $_) }

# Where a copy or move puts the item.
function Resolve-Target([string]$Path, [string]$Kind) {
    $target = Resolve-AllowedPath $Arguments.Destination
    # A slash at the end means a folder, so a file must not take that name.
    if ($Kind -eq 'file' -and $Arguments.Destination -match '[\\/]$') { Assert-Kind $target 'folder' }
    if ((Get-Kind $target) -eq 'folder') { $target = [IO.Path]::Combine($target, [IO.Path]::GetFileName($Path)) }
    if ($Kind -eq 'folder' -and (Test-Within $target $Path)) { throw "A folder cannot be copied or moved into itself: $target" }
    if ($target.Equals($Path, $PathComparison)) { throw "The source and the destination are the same file: $Path" }
    $target
}

function Move-Folder([string]$Path, [string]$Target) {
    Assert-Kind ([IO.Path]::GetDirectoryName($Target)) 'folder'
    if ((Get-Kind $Target) -ne 'missing') { throw "The destination already exists: $Target" }
    if ([IO.Path]::GetPathRoot($Path) -eq [IO.Path]::GetPathRoot($Target)) {
        $crossDeviceError = 18
        try { return [IO.Directory]::Move($Path, $Target) }
        catch { if ($_.Exception.GetBaseException().HResult -ne $crossDeviceError) { throw } }
    }
    Copy-Tree $Path $Target
    Remove-Tree $Path
}

function Rename-Entry([string]$Path, [string]$Target) {
    # On Windows a change of case finds the name taken, by the item itself. Directory.Move takes files too.
    if ($Target.Equals($Path, $PathComparison) -and -not $Target.Equals($Path)) {
        $detour = Get-TemporaryPath $Path
        [IO.Directory]::Move($Path, $detour)
        $Path = $detour
    }
    elseif ((Get-Kind $Target) -ne 'missing') { throw "The name is taken: $Target" }
    [IO.Directory]::Move($Path, $Target)
}

$kind = $Arguments.Kind
$operation = $Arguments.Operation
$path = Resolve-AllowedPath $Arguments.Path
if ($operation -eq 'exists') { return @{ Exists = (Get-Kind $path) -eq $kind } }

if ($operation -eq 'create') {
    if ((Get-Kind $path) -ne 'missing') { Assert-Kind $path $kind }
    if ($kind -eq 'folder') { $null = [IO.Directory]::CreateDirectory($path) }
    else {
        $null = [IO.Directory]::CreateDirectory([IO.Path]::GetDirectoryName($path))
        # The mode Create fails on a hidden file.
        $stream = [IO.File]::Open($path, 'OpenOrCreate', 'Write', 'Read')
        try { if ($stream.Length -and (Test-Taken $path 'file')) { $stream.SetLength(0) } } finally { $stream.Dispose() }
    }
    return @{ Path = $path; Created = [IO.File]::GetCreationTime($path).ToString('o') }
}

Assert-Kind $path $kind
Assert-NotDriveRoot $path
if ($kind -eq 'folder' -and $operation -in 'copy', 'move') {
    $target = Resolve-Target $path $kind
    $isNew = (Get-Kind $target) -eq 'missing'
    try { if ($operation -eq 'copy') { Copy-Tree $path $target } else { Move-Folder $path $target } }
    catch {
        # A retry would take the half copy for a folder that receives the item.
        if ($isNew -and [IO.Directory]::Exists($target)) { return @{ Halfway = [string](Get-Reason $_) } }
        throw
    }
    return @{ Path = $target }
}
switch ($operation) {
    'delete' { if ($kind -eq 'file') { Remove-Entry $path 'file' } else { Remove-Tree $path } }
    'rename' {
        if ($OnWindows) { Assert-WindowsName ".\$($Arguments.NewName)" }
        $target = Resolve-AllowedPath ([IO.Path]::Combine([IO.Path]::GetDirectoryName($path), $Arguments.NewName))
        Rename-Entry $path $target
    }
    'copy' {
        $target = Resolve-Target $path $kind
        Assert-Kind ([IO.Path]::GetDirectoryName($target)) 'folder'
        $null = Test-Taken $target 'file'
        Copy-File $path $target
    }
    'move' {
        $target = Resolve-Target $path $kind
        Assert-Kind ([IO.Path]::GetDirectoryName($target)) 'folder'
        Move-File $path $target
    }
}
@{ Path = $target }
