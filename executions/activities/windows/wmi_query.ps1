param($Arguments)

$namespace = $Arguments.Namespace

function Find-Instance {
    if ($Arguments.Mode -eq 'wql') { Get-CimInstance -Namespace $namespace -Query $Arguments.Query }
    elseif ($Arguments.Filter) { Get-CimInstance -Namespace $namespace -ClassName $Arguments.ClassName -Filter $Arguments.Filter }
    else { Get-CimInstance -Namespace $namespace -ClassName $Arguments.ClassName }
}

# WMI refuses an Int32 where a method declares UInt32, and JSON and templates know no such types.
function Get-MethodArgument {
    $types = @{
        Boolean = 'bool'; Char16 = 'char'; DateTime = 'datetime'; String = 'string'; Real32 = 'single'; Real64 = 'double'
        SInt8 = 'sbyte'; SInt16 = 'int16'; SInt32 = 'int32'; SInt64 = 'int64'
        UInt8 = 'byte'; UInt16 = 'uint16'; UInt32 = 'uint32'; UInt64 = 'uint64'
    }
    $class = Get-CimClass -Namespace $namespace -ClassName $Arguments.ClassName
    $method = $class.CimClassMethods | Where-Object { $_.Name -eq $Arguments.MethodName }
    if (-not $method) { throw "The class $($Arguments.ClassName) has no method named $($Arguments.MethodName)." }
    $typed = @{}
    foreach ($given in $Arguments.MethodArguments) {
        $parameter = $method.Parameters | Where-Object { $_.Name -eq $given.Name }
        if (-not $parameter) { throw "The method $($method.Name) has no parameter named $($given.Name)." }
        $cimType = [string]$parameter.CimType
        $type = $types[$cimType -replace 'Array$']
        if (-not $type) { throw "The parameter $($given.Name) has the type $cimType, which a step cannot supply." }
        $items = @(foreach ($item in $given.Value) {
            # A cast would make true of the text 'false', and 0 of no text.
            if ($type -eq 'bool') { [Convert]::ToBoolean($item) }
            elseif ($type -match 'int|byte' -and "$item" -match '\.\d*[1-9]') { throw "The argument $($given.Name) must be a whole number." }
            elseif ($type -eq 'string' -or "$item".Trim()) { $item }
            else { throw "The argument $($given.Name) is empty, but must be of the type $cimType." }
        })
        $array = $items -as [type]"$type[]"
        $isArray = $cimType -like '*Array'
        if ($null -eq $array -or (-not $isArray -and $array.Count -ne 1)) {
            throw "The argument $($given.Name) must be of the type $cimType."
        }
        if ($isArray) { $typed[$parameter.Name] = $array } else { $typed[$parameter.Name] = $array[0] }
    }
    $typed
}

function Invoke-Method {
    $typed = Get-MethodArgument
    if (-not $Arguments.Filter) {
        return Invoke-CimMethod -Namespace $namespace -ClassName $Arguments.ClassName -MethodName $Arguments.MethodName -Arguments $typed
    }
    foreach ($instance in @(Find-Instance)) {
        Invoke-CimMethod -InputObject $instance -MethodName $Arguments.MethodName -Arguments $typed
    }
}

function ConvertTo-Scalar($Value) {
    if ($null -eq $Value) { return $null }
    if ($Value -is [datetime]) { return Format-Moment $Value }
    if ($Value.GetType().IsPrimitive -and $Value -isnot [char]) { return $Value }
    [string]$Value
}

function Read-Row($Instance) {
    $cells = @(foreach ($name in $Arguments.Properties) {
        $property = $Instance.PSObject.Properties[$name]
        if ($null -eq $property) { @{} }
        elseif ($null -eq $property.Value) { @{ Value = $null } }
        elseif ($property.Value -is [array]) { @{ Value = @(foreach ($item in $property.Value) { ConvertTo-Scalar $item }) } }
        else { @{ Value = ConvertTo-Scalar $property.Value } }
    })
    @{ Cells = $cells }
}

$instances = @(if ($Arguments.Mode -eq 'invokeMethod') { Invoke-Method } else { Find-Instance })
$answer = @{ ReturnValues = @() }
if ($Arguments.Mode -eq 'invokeMethod') {
    $answer.ReturnValues = @(foreach ($result in $instances) {
        if ($result.ReturnValue -is [uint32] -or $result.ReturnValue -is [int] -or $result.ReturnValue -is [uint16]) { $result.ReturnValue }
    })
}
if ($Arguments.Properties.Count) { $answer.Rows = @(foreach ($instance in $instances) { Read-Row $instance }) }
else { $answer.Lines = @(foreach ($instance in $instances) { [string]$instance }) }
$answer
