# `registry` maps each key's full path to its values, and each value's name to [type, data].

# The methods of Microsoft.Win32.RegistryKey, as strict about arguments, types and write access.
$KeyMethods = @{
    OpenSubKey = {
        [CmdletBinding()] param([string]$Name, [bool]$Writable)
        $wanted = "$($this.Name)\$Name".TrimEnd('\')
        foreach ($path in @((Read-State).registry.Keys) + $this.Name) {
            if ("$path\".StartsWith("$wanted\", 'OrdinalIgnoreCase')) {
                return New-Key $path.Substring(0, $wanted.Length) $Writable
            }
        }
    }
    CreateSubKey = {
        [CmdletBinding()] param([string]$Name)
        $state = Read-State
        $path = $this.Name
        foreach ($segment in $Name.Split('\')) {
            $path += "\$segment"
            if (-not $state.registry.Contains($path)) { $state.registry[$path] = @{} }
        }
        Save-State $state
        New-Key $path $true
    }
    DeleteSubKeyTree = {
        [CmdletBinding()] param([string]$Name, [bool]$ThrowIfMissing)
        $state = Read-State
        $prefix = "$($this.Name)\$Name".TrimEnd('\') + '\'
        foreach ($path in @($state.registry.Keys)) {
            if ("$path\".StartsWith($prefix, 'OrdinalIgnoreCase')) { $state.registry.Remove($path) }
        }
        Save-State $state
    }
    GetSubKeyNames = {
        $prefix = "$($this.Name)\"
        $below = @((Read-State).registry.Keys).Where{ $_.StartsWith($prefix) }
        , [string[]]@($below.ForEach{ $_.Substring($prefix.Length).Split('\')[0] } | Select-Object -Unique)
    }
    GetValueNames = { , [string[]]@((Read-State).registry[$this.Name].psbase.Keys.Where{ $null -ne $_ }) }
    GetValueKind = { [CmdletBinding()] param([string]$Name) [Microsoft.Win32.RegistryValueKind](Get-Entry $this $Name)[0] }
    GetValue = {
        [CmdletBinding()] param([string]$Name)
        $entry = Get-Entry $this $Name
        $type, $data = $entry[0], $entry[1]
        if ($type -eq 'ExpandString') { return [Environment]::ExpandEnvironmentVariables($data) }
        , [Management.Automation.LanguagePrimitives]::ConvertTo($data, $ValueTypes[$type])
    }
    SetValue = {
        [CmdletBinding()] param([string]$Name, $Data, [Microsoft.Win32.RegistryValueKind]$Kind)
        if ($Data -isnot $ValueTypes["$Kind"]) { throw 'The type of the value object did not match the RegistryValueKind.' }
        Edit-Key $this { $args[0][$Name] = @("$Kind", $Data) }
    }
    DeleteValue = { [CmdletBinding()] param([string]$Name) Edit-Key $this { $args[0].Remove($Name) } }
    Close = { }
}

$ValueTypes = @{
    String = [string]; ExpandString = [string]; DWord = [int]; QWord = [long]; MultiString = [string[]]; Binary = [byte[]]
}

function New-Key([string]$Path, [bool]$Writable) {
    $key = [pscustomobject]@{ Name = $Path; Writable = $Writable }
    foreach ($name in $KeyMethods.Keys) { $key.PSObject.Methods.Add([psscriptmethod]::new($name, $KeyMethods[$name])) }
    $key
}

function Get-Entry($Key, [string]$Name) {
    , (Read-State).registry[$Key.Name].GetEnumerator().Where{ $_.Key -eq $Name }[0].Value
}

function Edit-Key($Key, [scriptblock]$Change) {
    if (-not $Key.Writable) { throw 'Cannot write to the registry key.' }
    $state = Read-State
    if (-not $state.registry.Contains($Key.Name)) { $state.registry[$Key.Name] = @{} }
    & $Change $state.registry[$Key.Name]
    Save-State $state
}

function Get-Item {
    [CmdletBinding(DefaultParameterSetName = 'Path')]
    param(
        [Parameter(Mandatory, Position = 0, ParameterSetName = 'Path')][string[]]$Path,
        [Parameter(Mandatory, ParameterSetName = 'LiteralPath')][string[]]$LiteralPath,
        [switch]$Force
    )
    if ("$LiteralPath" -match '^Registry::(HKEY_\w+)$') { New-Key $Matches[1] $true }
    else { Microsoft.PowerShell.Management\Get-Item @PSBoundParameters }
}
