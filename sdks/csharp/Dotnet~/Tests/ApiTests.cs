using System.Globalization;
using System.Reflection;

namespace Viewcast.Tests;

/// <summary>Keeps a listing of all that is public, so that no change to it goes unnoticed.</summary>
internal static class ApiTests
{
    private const BindingFlags Declared =
        BindingFlags.Public | BindingFlags.Instance | BindingFlags.Static | BindingFlags.DeclaredOnly;
    private static readonly NullabilityInfoContext Nullability = new();

    public static void ThePublicApiIsAsListed()
    {
        string path = InRepository("sdks/csharp/Dotnet~/Viewcast/api.txt");
        Type[] types = typeof(Client).Assembly.GetExportedTypes();
        string[] lines = [.. types.SelectMany(Lines).Order(StringComparer.Ordinal)];
        if (Environment.GetEnvironmentVariable("UPDATE_API") == "1")
        {
            File.WriteAllLines(path, lines);
        }
        string[] listed = File.ReadAllLines(path);
        string[] changes =
            [.. listed.Except(lines).Select(line => $"- {line}"), .. lines.Except(listed).Select(line => $"+ {line}")];
        Require(changes.Length == 0, $"{path} is current (UPDATE_API=1 rewrites it)\n{string.Join('\n', changes)}");
    }

    private static IEnumerable<string> Lines(Type type)
    {
        string kind = type.IsEnum ? "enum" : type.IsValueType ? "struct" : type.IsInterface ? "interface"
            : type.IsSealed ? "sealed class" : "class";
        Type[] bases = type.IsEnum ? [] : [type.BaseType ?? typeof(object), .. type.GetInterfaces()];
        IEnumerable<string> named = bases.Except([typeof(object), typeof(ValueType)]).Select(one => Name(one)).Order();
        return type.GetMembers(Declared).Select(Describe).OfType<string>()
            .Select(member => $"{Name(type)}.{member}")
            .Append($"{Name(type)} ({string.Join(", ", named.Prepend(kind))} in {type.Namespace})");
    }

    /// <summary>Properties and events are listed by their accessors.</summary>
    private static string? Describe(MemberInfo member) => member switch
    {
        FieldInfo { IsSpecialName: true } => null,
        FieldInfo { IsLiteral: true } field => $"{field.Name} = {field.GetRawConstantValue()}",
        FieldInfo field => $"{field.Name}: {Name(field.FieldType, Nullability.Create(field))}",
        ConstructorInfo constructor => $"new({Parameters(constructor)})",
        MethodInfo method =>
            $"{method.Name}({Parameters(method)}): {Name(method.ReturnParameter)}{(method.IsStatic ? ", static" : "")}",
        _ => null,
    };

    private static string Parameters(MethodBase method) => string.Join(", ", method.GetParameters().Select(one =>
    {
        string passing = one.IsOut ? "out " : one.IsIn ? "in " : one.ParameterType.IsByRef ? "ref " : "";
        string value = Convert.ToString(one.RawDefaultValue ?? "default", CultureInfo.InvariantCulture)!;
        return $"{passing}{Name(one)} {one.Name}{(one.HasDefaultValue ? $" = {value}" : "")}";
    }));

    private static string Name(ParameterInfo parameter) => Name(parameter.ParameterType, Nullability.Create(parameter));

    private static string Name(Type type, NullabilityInfo? info = null)
    {
        type = type.IsByRef ? type.GetElementType()! : type;
        if (Nullable.GetUnderlyingType(type) is Type inner)
        {
            return $"{Name(inner)}?";
        }
        string arguments = string.Join(", ", type.GetGenericArguments().Select(one => Name(one)));
        string mark = info?.ReadState == NullabilityState.Nullable && !type.IsGenericParameter ? "?" : "";
        return $"{type.Name.Split('`')[0]}{(type.IsGenericType ? $"<{arguments}>" : "")}{mark}";
    }
}
