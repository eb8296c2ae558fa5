# The path rules that only the machine itself can check; paths.py has the rest. It needs links.ps1 and shares.ps1.
# Files are reached through .NET, never through cmdlets, so brackets are no wildcards and HKLM: is no drive.

$Separator = [string][IO.Path]::DirectorySeparatorChar
$OnWindows = $Separator -eq '\'
$PathComparison = if ($OnWindows) { [StringComparison]::OrdinalIgnoreCase } else { [StringComparison]::Ordinal }
$PathComparer = if ($OnWindows) { [StringComparer]::OrdinalIgnoreCase } else { [StringComparer]::Ordinal }

# An error's message without PowerShell's 'Exception calling "Copy" with "3" argument(s)'.
function Get-Reason($Record) {
    $exception = $Record.Exception
    while ($exception -is [Management.Automation.RuntimeException] -and $exception.InnerException) {
        $exception = $exception.InnerException
    }
    $exception.Message + (Get-SecondHopAdvice $exception)
}

# Owner and type, on Linux and macOS.
function Get-UnixStatus([string]$Path) {
    (Get-Item -LiteralPath $Path -Force -ErrorAction Ignore).UnixStat
}

# One of missing, link, folder, file and special (a device, pipe or socket, which could block for ever).
function Get-Kind([string]$Path) {
    $item = [IO.FileInfo]::new($Path)
    # As a property, this would turn "access denied" into $null.
    $attributes = [int]$item.get_Attributes()
    if ($attributes -eq -1) { return 'missing' }
    if (($attributes -band [int][IO.FileAttributes]::ReparsePoint) -and (Test-Link $Path)) { return 'link' }
    if ($attributes -band [int][IO.FileAttributes]::Directory) { return 'folder' }
    if (-not $OnWindows -and $item.Length -eq 0) {
        $status = Get-UnixStatus $Path
        if ($status -and "$($status.ItemType)" -ne 'File') { return 'special' }
    }
    'file'
}

function Assert-Kind([string]$Path, [string]$Kind) {
    $found = Get-Kind $Path
    if ($found -eq $Kind) { return }
    $problem = if ($Kind -eq 'file') { 'Not a file' } else { 'Not a directory' }
    if ($found -eq 'missing') { throw "${problem}: $Path (it does not exist)" }
    throw "${problem}: $Path"
}

function Assert-NotDriveRoot([string]$Path) {
    if (-not [IO.Path]::GetDirectoryName($Path)) { throw "'$Path' is refused, because it is the root of a drive or share." }
}

function Assert-NoLink([string]$Path) {
    for ($part = $Path; [IO.Path]::GetDirectoryName($part); $part = [IO.Path]::GetDirectoryName($part)) {
        if ((Get-Kind $part) -eq 'link') { throw "'$Path' is refused, because '$part' is a link. Use the real path." }
    }
}

# Whether a full path is this folder or lies under it.
function Test-Within([string]$Path, [string]$Folder) {
    ($Path + $Separator).StartsWith($Folder.TrimEnd($Separator[0]) + $Separator, $PathComparison)
}

function Test-AmongFolders([string]$Path, $Folders) {
    # One list serves all machines, so it may hold folders that are meant for another system.
    $absolute = if ($OnWindows) { '^[A-Za-z]:[\\/]' } else { '^/' }
    foreach ($folder in @($Folders) -match $absolute) {
        if (Test-Within $Path ([IO.Path]::GetFullPath($folder))) { return $true }
    }
    if (-not (Test-Share $Path)) { return $false }
    foreach ($folder in @($Folders) -match '^[\\/]{2}[^\\/]') {
        if (Test-Within $Path $folder.Replace('/', '\')) { return $true }
    }
    $false
}

# Windows would read these as something else: a stream, a device, or the name without its last characters.
function Assert-WindowsName([string]$Path) {
    if ($Path -match '^[A-Za-z]:(?![\\/])') { throw "'$Path' is refused: a slash must follow the drive." }
    foreach ($name in ($Path -replace '^[A-Za-z]:') -split '[\\/]') {
        if ($name -ne '.' -and $name -match '[:<>"|*?\x00-\x1f]|[. ]$|^(CON|PRN|AUX|NUL|COM\d|LPT\d|CONIN\$|CONOUT\$) *(\.|$)') {
            throw "'$Path' is refused, because '$name' is not an ordinary name on Windows."
        }
    }
}

# The full path, without a slash at its end. As in PowerShell, both slashes separate on every system.
function Get-FullPath([string]$Path) {
    # First, since expanding a short name already logs on to the server.
    if (Test-Share $Path) { $null = Resolve-Share $Path }
    if ($OnWindows) { Assert-WindowsName $Path }
    elseif ($Path -match '^[A-Za-z]:([\\/]|$)|^[\\/]{2}') { throw "'$Path' is a Windows path, but this machine does not run Windows." }
    $full = [IO.Path]::GetFullPath($Path.Replace('\', $Separator))
    if (Test-Share $full) { $null = Resolve-Share $full }
    if ($full.Length -gt [IO.Path]::GetPathRoot($full).Length) { $full.TrimEnd($Separator[0]) } else { $full }
}

# Every script that uses this has the allowed roots in its $Arguments.
function Assert-Allowed([string]$Path) {
    if ($Arguments.Roots.Count -and -not (Test-AmongFolders $Path $Arguments.Roots)) {
        throw "'$Path' is outside the folders that NODEPILOT_FILE_ROOTS allows."
    }
    Assert-NoLink $Path
}

function Resolve-AllowedPath([string]$Path) {
    $full = Get-FullPath $Path
    Assert-Allowed $full
    if ((Test-Share $Path) -and (Get-Kind $full) -eq 'missing') { Assert-ShareIsThere $Path }
    $full
}

# Lets others go on writing, so that a log in use can be read.
function Open-ForReading([string]$Path) {
    [IO.File]::Open($Path, 'Open', 'Read', 'ReadWrite, Delete')
}

function Read-LimitedFile([string]$Path, [double]$MostMiB, [string]$Advice) {
    $most = $MostMiB * 1MB
    $content = [IO.MemoryStream]::new()
    $buffer = [byte[]]::new(65536)
    $stream = Open-ForReading $Path
    try {
        # Measured twice, because the file may grow meanwhile.
        $fits = $stream.Length -le $most
        while ($fits -and ($count = $stream.Read($buffer, 0, $buffer.Length))) {
            $content.Write($buffer, 0, $count)
            $fits = $content.Length -le $most
        }
    }
    finally { $stream.Dispose() }
    if (-not $fits) { throw "The file '$Path' is over the limit of $MostMiB MiB$Advice." }
    , $content.ToArray()
}

# A free name in the same folder, and so on the same volume.
function Get-TemporaryPath([string]$Beside) {
    [IO.Path]::Combine([IO.Path]::GetDirectoryName($Beside), ".nodepilot-$([IO.Path]::GetRandomFileName()).tmp")
}

# Puts a finished file in the place of another, atomically.
function Complete-File([string]$Temporary, [string]$Path, [string]$Backup) {
    if (-not [IO.File]::Exists($Path)) { return [IO.File]::Move($Temporary, $Path) }
    try {
        if ($Backup) { [IO.File]::Replace($Temporary, $Path, $Backup) }
        else { [IO.File]::Replace($Temporary, $Path, [NullString]::Value) }
    }
    catch {
        # Windows can fail after it has removed the old file. The new one is then the only copy.
        if ([IO.File]::Exists($Path)) { throw }
        [IO.File]::Move($Temporary, $Path)
    }
}

# After a failure. It stays if the file that it was to replace is gone.
function Remove-TemporaryFile([string]$Temporary, [string]$Path, [bool]$Existed) {
    if (-not $Existed -or [IO.File]::Exists($Path)) { [IO.File]::Delete($Temporary) }
}

# $Kind is ACP (ANSI) or OEMCP. Other systems have neither, and get those of an American Windows.
function Get-CodePage([string]$Kind) {
    $usual = if ($Kind -eq 'ACP') { 1252 } else { 437 }
    if (-not $OnWindows) { return $usual }
    [int][Microsoft.Win32.Registry]::GetValue('HKEY_LOCAL_MACHINE\SYSTEM\CurrentControlSet\Control\Nls\CodePage', $Kind, $usual)
}

# Throws where the usual one would put in a question mark or a lookalike.
function Get-StrictCodePage([int]$Number) {
    [Text.Encoding]::GetEncoding($Number, [Text.EncoderFallback]::ExceptionFallback, [Text.DecoderFallback]::ExceptionFallback)
}
