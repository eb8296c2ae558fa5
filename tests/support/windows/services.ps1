function New-Controller([string]$Name, $Service) {
    $controller = [pscustomobject]@{ Name = $Name; Status = $Service.status; StartType = $Service.startType }
    Add-Member -InputObject $controller -MemberType ScriptMethod -Name Dispose -Value { } -PassThru
}

function Set-Status([string]$Name, [string]$Status, [bool]$Force) {
    $state = Read-State
    $service = $state.services[$Name]
    if ($Status -eq 'Running') {
        if ($service.startType -eq 'Disabled') { throw "Service '$Name' cannot be started." }
        $service.starts += 1
    }
    elseif ($service.dependents) {
        if (-not $Force) { throw "Cannot stop service '$Name' because it has dependent services." }
        foreach ($dependent in $service.dependents) { $state.services[$dependent].status = 'Stopped' }
    }
    $service.status = $Status
    Save-State $state
}

function Get-Service {
    [CmdletBinding()] param([string[]]$Name)
    $found = @((Read-State).services.GetEnumerator().Where{ $_.Key -like $Name[0] -or $_.Value.displayName -eq $Name[0] })
    if (-not $found -and -not [WildcardPattern]::ContainsWildcardCharacters($Name[0])) {
        Write-NotFound $PSCmdlet "Cannot find any service with service name '$Name'."
    }
    foreach ($entry in $found) { New-Controller $entry.Key $entry.Value }
}

function Start-Service {
    [CmdletBinding()] param([Parameter(Mandatory)]$InputObject)
    Set-Status $InputObject.Name 'Running'
}

function Stop-Service {
    [CmdletBinding()] param([Parameter(Mandatory)]$InputObject, [switch]$Force)
    Set-Status $InputObject.Name 'Stopped' $Force
}

function Restart-Service {
    [CmdletBinding()] param([Parameter(Mandatory)]$InputObject, [switch]$Force)
    Set-Status $InputObject.Name 'Stopped' $Force
    Set-Status $InputObject.Name 'Running'
}

function New-Service {
    [CmdletBinding()]
    param(
        [Parameter(Mandatory)][string]$Name,
        [Parameter(Mandatory)][string]$BinaryPathName,
        [ValidateNotNullOrEmpty()][string]$DisplayName,
        [ValidateNotNullOrEmpty()][string]$Description,
        [ValidateSet('Automatic', 'Manual', 'Disabled')]$StartupType = 'Automatic'
    )
    $state = Read-State
    if ($state.services.Keys -contains $Name) { throw "Service '$Name' cannot be created: it already exists." }
    $state.services[$Name] = @{
        status = 'Stopped'; startType = $StartupType; binaryPath = $BinaryPathName
        displayName = $DisplayName; description = $Description
    }
    Save-State $state
    New-Controller $Name $state.services[$Name]
}
