# `wmi` maps "namespace:class" to its instances and methods. Of WQL, only `Property = value` is known.

function Find-Class([string]$Namespace, [string]$ClassName) {
    $class = (Read-State).wmi["${Namespace}:$ClassName"]
    if (-not $class) { throw 'Invalid class' }
    $class
}

function Get-CimInstance {
    [CmdletBinding()]
    param(
        [Parameter(Mandatory, ParameterSetName = 'Class')][string]$ClassName,
        [Parameter(ParameterSetName = 'Class')][ValidateNotNullOrEmpty()][string]$Filter,
        [Parameter(Mandatory, ParameterSetName = 'Query')][string]$Query,
        [string]$Namespace
    )
    $name, $condition = $ClassName, $Filter
    if ($Query) {
        if ($Query -notmatch '^SELECT .+ FROM (\w+)(?: WHERE (.+))?$') { throw 'Invalid query' }
        $name, $condition = $Matches[1], $Matches[2]
    }
    $instances = (Find-Class $Namespace $name).instances
    if ($condition) {
        if ($condition -notmatch "^(\w+) ?= ?'?(.*?)'?$") { throw 'Invalid query' }
        $property, $wanted = $Matches[1], $Matches[2]
        $instances = $instances.Where{ "$($_[$property])" -eq $wanted }
    }
    foreach ($properties in $instances) {
        foreach ($key in @($properties.Keys)) {
            if ($properties[$key] -is [string] -and $properties[$key] -match '^\d{4}-\d\d-\d\dT') {
                $properties[$key] = [datetime]$properties[$key]
            }
        }
        $instance = [pscustomobject]($properties + @{ ClassName = $name; Namespace = $Namespace })
        Add-Member -InputObject $instance ScriptMethod ToString { "$($this.ClassName): $($this.Name)" } -Force -PassThru
    }
}

function Get-CimClass {
    [CmdletBinding()] param([string]$ClassName, [string]$Namespace)
    $methods = foreach ($method in (Find-Class $Namespace $ClassName).methods.GetEnumerator()) {
        $parameters = foreach ($parameter in $method.Value.GetEnumerator()) {
            [pscustomobject]@{ Name = $parameter.Key; CimType = $parameter.Value }
        }
        [pscustomobject]@{ Name = $method.Key; Parameters = @($parameters) }
    }
    [pscustomobject]@{ CimClassMethods = @($methods) }
}

function Invoke-CimMethod {
    [CmdletBinding()]
    param(
        [Parameter(Mandatory, ParameterSetName = 'Class')][string]$ClassName,
        [Parameter(ParameterSetName = 'Class')][string]$Namespace,
        [Parameter(Mandatory, ParameterSetName = 'Instance')]$InputObject,
        [Parameter(Mandatory)][string]$MethodName,
        [Collections.IDictionary]$Arguments
    )
    if ($InputObject) { $ClassName, $Namespace = $InputObject.ClassName, $InputObject.Namespace }
    $class = Find-Class $Namespace $ClassName
    foreach ($name in $Arguments.Keys) {
        $declared = $class.methods[$MethodName][$name] -replace 'Array$', '[]'
        if ($Arguments[$name].GetType().Name -ne $declared) { throw "Type mismatch for parameter `"$name`"" }
    }
    $state = Read-State
    $state.calls += @{ on = $InputObject ? $InputObject.Name : $ClassName; method = $MethodName; arguments = $Arguments }
    Save-State $state
    [pscustomobject]@{ ReturnValue = [uint32]$class.returns }
}
