# What both ways to start a program share.

# Most programs on Linux are reached through a link, so links are only refused where they could leave a root.
function Resolve-ProgramPath([string]$Path, [string]$Kind) {
    $full = Get-FullPath $Path
    if ($Arguments.Roots.Count) { Assert-Allowed $full }
    $isThere = if ($Kind -eq 'file') { [IO.File]::Exists($full) } else { [IO.Directory]::Exists($full) }
    if (-not $isThere) { Assert-Kind $full $Kind }
    $full
}

function New-StartInfo([string]$Path, [string]$CommandLine, [string]$Folder) {
    $start = [Diagnostics.ProcessStartInfo]::new($Path, $CommandLine)
    $start.UseShellExecute = $false
    $start.CreateNoWindow = $true
    $start.WorkingDirectory = $Folder
    $start
}

function Resolve-StartInfo {
    $folder = if ($Arguments.WorkingDirectory) { Resolve-ProgramPath $Arguments.WorkingDirectory 'folder' } else { [Environment]::CurrentDirectory }
    New-StartInfo (Resolve-ProgramPath $Arguments.FilePath 'file') $Arguments.Arguments $folder
}

# Runs a system tool to its end, and returns its exit code.
function Invoke-Tool([string]$Path, [string]$CommandLine) {
    $tool = [Diagnostics.Process]::Start((New-StartInfo $Path $CommandLine))
    try {
        $tool.WaitForExit()
        $tool.ExitCode
    }
    finally { $tool.Dispose() }
}
