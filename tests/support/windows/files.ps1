# Follows paths.ps1, and gives this machine what only Windows has. $Given.Pretend holds:
#   shares: the folder behind each share, or "denied" for one that turns the session away.
#   tags: the reparse tag by a symbolic link's name. .NET gives such a link the attribute of a reparse point.
#   locked: the names of files that another program has open.
#   slow: the name of a file that has to wait for its turn to be removed, until `waiting` is gone again.
#   waiting: a file that is made when the script has to wait.

$RealFullPath, $RealTag, $RealKind = ${function:Get-FullPath}, ${function:Get-ReparseTag}, ${function:Get-Kind}

function Get-FullPath([string]$Path) {
    if (Test-Share $Path) {
        $share = Resolve-Share $Path
        $folder = $Given.Pretend.shares.$share
        if ($folder -eq 'denied') { return $Path }
        $Path = $folder + $Path.Substring($share.Length)
    }
    & $RealFullPath $Path
}

function Get-Kind([string]$Path) {
    if (Test-Share $Path) { throw [UnauthorizedAccessException]::new("Access to the path '$Path' is denied.") }
    & $RealKind $Path
}

function Get-ReparseTag([string]$Path) {
    $tag = $Given.Pretend.tags.([IO.Path]::GetFileName($Path))
    if ($tag) { $tag } else { & $RealTag $Path }
}

function Start-Sleep([int]$Milliseconds) {
    if ($Given.Pretend.waiting) { [IO.File]::WriteAllText($Given.Pretend.waiting, '') }
    [Threading.Thread]::Sleep($Milliseconds)
}

if (${function:Remove-Entry}) {
    $RealRemove, $RealMove, $RealCopy = ${function:Remove-Entry}, ${function:Move-File}, ${function:Copy-File}
    function Assert-Closed([string]$Path) {
        if ([IO.Path]::GetFileName($Path) -eq $Given.Pretend.slow) {
            Start-Sleep 10
            while ([IO.File]::Exists($Given.Pretend.waiting)) { [Threading.Thread]::Sleep(10) }
        }
        if ([IO.Path]::GetFileName($Path) -in $Given.Pretend.locked) { throw [IO.IOException]::new('It is being used by another process.') }
    }
    function Remove-Entry([string]$Path, [string]$Kind) { Assert-Closed $Path; & $RealRemove $Path $Kind }
    function Move-File([string]$Path, [string]$Target) { Assert-Closed $Path; & $RealMove $Path $Target }
    function Copy-File([string]$Path, [string]$Target) { Assert-Closed $Path; & $RealCopy $Path $Target }
}
