using System.Text;

namespace Viewcast.Tests;

/// <summary>Writes a relay's messages, from docs/protocol.md and without the SDK's help.</summary>
internal sealed class Wire
{
    public const byte More = 1, Synced = 2, Partial = 4;
    private const double StepsPerUnit = 1000;

    private readonly List<byte> bytes = [];

    public static implicit operator ArraySegment<byte>(Wire wire) => wire.ToArray();

    public static Wire Welcome(double tickRate = 20, UpAxis up = UpAxis.Y) => new Wire().Put(0x01, 1, 0, 7, 1)
        .Raw(BitConverter.GetBytes(tickRate)).Raw(BitConverter.GetBytes(1 / StepsPerUnit)).Raw((byte)up);

    public static Wire Frame(ulong sequence, ulong tick, ulong micros, byte flags = Synced) =>
        new Wire().Put(0x02, flags, sequence, tick, micros);

    public static Wire Close(DisconnectReason reason, byte retry, ulong delayMillis = 0) =>
        new Wire().Put(0x03, (ulong)reason, retry, delayMillis).Data("because");

    public static Wire Pong(ulong number) => new Wire().Put(0x04, number);

    public byte[] ToArray() => [.. bytes];

    public Wire InputLimits(ulong maxBytes, ulong perSecond, ulong atOnce)
    {
        Array.ForEach([maxBytes, perSecond, atOnce], Varint);
        return this;
    }

    public Wire Enter(uint slot, ulong id, uint classId = 0, uint? parent = null) =>
        Put(0x01, slot, id, classId, parent + 1 ?? 0);

    public Wire Traits(uint slot, uint classId, uint? parent = null) => Put(0x02, slot, classId, parent + 1 ?? 0);

    public Wire Clear(uint slot, ulong mask) => Put(0x03, slot, mask);

    public Wire Wake(uint slot, ulong microsAgo) => Put(0x04, slot, microsAgo);

    public Wire Rest(uint slot, ulong microsAgo) => Put(0x05, slot, microsAgo);

    public Wire Rate(uint slot, byte shift) => Put(0x06, slot).Raw(shift);

    public Wire Event(uint slot, uint kind, string data) => Put(0x07, slot, kind).Data(data);

    public Wire Leave(uint slot) => Put(0x08, slot);

    public Wire Message(uint kind, string data) => Put(0x0a, kind).Data(data);

    public Wire InputAck(ulong sequence, byte[] state) => Put(0x0c, sequence, (ulong)state.Length).Raw(state);

    public Wire Avatar(uint slot) => Put(0x0d, slot + 1);

    public Wire Block(uint slot, int id, string data) => Put((byte)(0x40 + id), slot).Data(data);

    public Wire At(uint slot, double x) => Put(0xa1, slot, Steps(x));

    public Wire By(uint slot, double x) => Put(0x81, slot, Steps(x));

    public Wire Teleport(uint slot, double x) => Put(0xe1, slot, Steps(x));

    public Wire Facing(uint slot, double x, double degrees) =>
        Put(0xa9, slot, Steps(x)).Raw(BitConverter.GetBytes((short)(long)Math.Round(degrees / 360 * 65536)));

    /// <summary>Orients an entity at the origin, by its largest component's index and the other three.</summary>
    public Wire Oriented(uint slot, ulong largest, params double[] others)
    {
        ulong bits = largest << 36;
        for (int i = 0; i < 3; i++)
        {
            bits |= (ulong)Math.Round(others[i] * Math.Sqrt(2) * 2047 + 2047) << (12 * i);
        }
        return Put(0xb0, slot).Raw(BitConverter.GetBytes(bits)[..5]);
    }

    public Wire Raw(params byte[] raw)
    {
        bytes.AddRange(raw);
        return this;
    }

    public Wire Put(byte tag, params ulong[] numbers)
    {
        bytes.Add(tag);
        Array.ForEach(numbers, Varint);
        return this;
    }

    private static ulong Steps(double x)
    {
        long steps = (long)Math.Round(x * StepsPerUnit);
        return (ulong)((steps << 1) ^ (steps >> 63));
    }

    private Wire Data(string text)
    {
        Varint((ulong)Encoding.UTF8.GetByteCount(text));
        return Raw(Encoding.UTF8.GetBytes(text));
    }

    private void Varint(ulong value)
    {
        for (; value >= 0x80; value >>= 7)
        {
            bytes.Add((byte)(value | 0x80));
        }
        bytes.Add((byte)value);
    }
}
