# The paths that an agent may read. It follows paths.ps1, and needs Allowed and Protected in $Arguments.

# The lists come first, so that a refusal says nothing about what exists outside them.
function Resolve-AgentPath([string]$Path) {
    try {
        $full = Get-FullPath $Path
        if (-not (Test-AmongFolders $full $Arguments.Allowed)) { throw "'$Path' is outside this tool's allowedPaths." }
        # A short name that Windows did not expand could stand for a protected folder.
        if ($OnWindows -and $full -match '~\d') { throw "'$Path' has a short (8.3) name. Use the long one." }
        # In lower case, because macOS ignores case too.
        if (Test-AmongFolders $full.ToLowerInvariant() @($Arguments.Protected | ForEach-Object { $_.ToLowerInvariant() })) {
            throw "'$Path' belongs to NodePilot or to the running system, which no agent may read."
        }
        Assert-Allowed $full
        if ((Get-Kind $full) -eq 'special') { throw "'$Path' is a device, pipe or socket." }
    }
    catch { throw "Refused: $(Get-Reason $_)" }
    $full
}

function Open-AgentFile([string]$Path) {
    $full = Resolve-AgentPath $Path
    Assert-Kind $full 'file'
    Open-ForReading $full
}

# Up to $Count bytes from $Offset on.
function Read-Part($Stream, [long]$Offset, [int]$Count) {
    $Stream.Position = $Offset
    , [IO.BinaryReader]::new($Stream).ReadBytes($Count)
}
