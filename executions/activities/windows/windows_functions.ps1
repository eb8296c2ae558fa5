# Shared by the scripts for services, the registry, WMI, power and scheduled tasks.
#
# Those scripts answer with one hashtable of strings, numbers, booleans and arrays made in place with @().
# ConvertTo-Json in 5.1 writes enums as numbers, dates as \/Date()\/, and an array that a function
# returned as an object with a Count.

# -eq compares by culture, and so overlooks characters such as the soft hyphen.
function Test-SameName([string]$One, [string]$Other) {
    [string]::Equals($One, $Other, [StringComparison]::OrdinalIgnoreCase)
}

# For cmdlets that take only patterns, and that differ in how they read an escaped one.
# The pattern matches more than the name, so the caller must pick from what it finds.
function ConvertTo-LoosePattern([string]$Name) {
    $Name -replace '[*?\[\]`''"%]', '?'
}

function Find-Service([string]$Name) {
    $candidates = @()
    try { $candidates = @(Get-Service -Name (ConvertTo-LoosePattern $Name)) }
    catch { if ($_.CategoryInfo.Category -ne 'ObjectNotFound') { throw } }
    foreach ($candidate in $candidates) {
        if (Test-SameName $candidate.Name $Name) { return $candidate }
    }
    throw "There is no service named '$Name'."
}

function Format-Moment([datetime]$Moment) {
    $Moment.ToString('yyyy-MM-ddTHH:mm:ss.FFFFFFFzzz', [cultureinfo]::InvariantCulture)
}

# Quotes an argument by the rules with which Windows programs split their command line.
function Format-ProgramArgument([string]$Text) {
    if ($Text -match '\A[\w/=-]+\z') { return $Text }
    '"' + ($Text -replace '(\\*)"', '$1$1\"' -replace '(\\+)\z', '$1$1') + '"'
}

# Returns what the program wrote. Any other exit code than 0 or $AlsoFine is an error.
function Invoke-SystemProgram([string]$Program, [string[]]$Words, [int]$AlsoFine = 0) {
    # 5.1 does not escape quotes in an argument. After --% it expands the variable once and adds nothing.
    $env:NP_COMMAND_LINE = @(foreach ($word in $Words) { Format-ProgramArgument $word }) -join ' '
    # With Stop, 5.1 would throw at the first line of stderr.
    $ErrorActionPreference = 'Continue'
    $global:LASTEXITCODE = $null
    try {
        $lines = & {
            & $Program --% %NP_COMMAND_LINE%
        } 2>&1
    }
    finally { $env:NP_COMMAND_LINE = $null }
    # In 5.1, the string form of an empty line of stderr is the name of an exception type.
    $texts = foreach ($line in $lines) {
        if ($line -is [Management.Automation.ErrorRecord]) { $line.Exception.Message } else { $line }
    }
    $text = (@($texts) -match '\S' -join "`n").Trim()
    if ($global:LASTEXITCODE -notin 0, $AlsoFine) {
        throw "$Program ended with exit code ${global:LASTEXITCODE}: $text"
    }
    $text
}
